package icu

import (
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestDecodeAgreesWithTheStandardLibrary(t *testing.T) {
	for pair := range 1 << 16 {
		for _, last := range []byte{0x00, 0x7F, 0x80, 0xBF, 0xC0} {
			for text := []byte{byte(pair >> 8), byte(pair), last, 0x80}; len(text) > 0; text = text[:len(text)-1] {
				want, wantedSize := utf8.DecodeRune(text)
				if got, size := Decode(text, 0); got != want || size != wantedSize {
					t.Fatalf("%x is not %d bytes of %U", text, size, got)
				}
			}
		}
	}
}

func TestRememberedStepsAreTheTriesOwn(t *testing.T) {
	require.Less(t, len(chineseJapanese)/2, 1<<20, "a place must fit its bits")
	random := rand.New(rand.NewPCG(1, 2))
	var at place
	for range 500_000 {
		character := []rune{0x4E00, 0x3040}[random.IntN(2)] + random.Int32N(200)
		want, outcome := chineseJapanese.step(at, int(character))
		if got, found := chineseJapanese.stepCharacter(at, character); got != want || found != outcome {
			t.Fatalf("%U leads from %v to %v, not %v", character, at, want, got)
		}
		at = want
		if outcome == nothing || outcome == lastWord {
			at = place{}
		}
	}
}

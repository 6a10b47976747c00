package pb

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

func TestFieldsEndWhereTheLibrarysDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	message, err := proto.Marshal(&Page{Length: 1 << 40, BufferOffsets: []uint64{0, 300, 1 << 63}, FirstRow: 7})
	require.NoError(t, err)
	message = protowire.AppendFixed32(protowire.AppendTag(message, 5000, protowire.Fixed32Type), 9)
	for range 5000 {
		rest := append([]byte(nil), message[:1+random.IntN(len(message))]...)
		rest[random.IntN(len(rest))] ^= byte(random.IntN(256) * random.IntN(2))
		fields := Fields{Rest: rest}
		for len(rest) > 0 && !fields.Failed {
			number, _, size := protowire.ConsumeField(rest)
			require.Equal(t, size > 0, fields.Next(), "%x", rest)
			if size > 0 {
				rest = rest[size:]
				require.EqualValues(t, number, fields.Number())
				require.Len(t, fields.Rest, len(rest))
			}
		}
		require.False(t, fields.Next())
	}
}

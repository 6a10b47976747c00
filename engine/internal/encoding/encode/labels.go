package encode

// Labels are a few texts of mixed lengths that come in any order. Hashing and comparing them would branch on each
// length, so the codes of the last ones wait in a small table where every text takes four words.

const (
	labelBytes = 32
	labelSlots = 512
	// With more distinct texts, too many would share a slot.
	mostLabels = 64
)

type label struct {
	words [4]uint64 // the text, then zeros, and in the last byte its length plus one
	code  uint32
}

// labelMasks keeps so many bytes of four words.
var labelMasks = func() (masks [labelBytes][4]uint64) {
	for length := range masks {
		for i := range length {
			masks[length][i/8] |= 0xFF << (i % 8 * 8)
		}
	}
	return masks
}()

// suitsLabels reports whether the texts so far are few and short, yet some too long to be their own keys.
func (t *codeTable) suitsLabels(v *values) bool {
	longest := 0
	for _, first := range t.firsts[:min(len(t.firsts), mostLabels)] {
		longest = max(longest, len(v.at(int(first))))
	}
	return len(t.firsts) <= mostLabels && longest >= 8 && longest < labelBytes
}

// codeLabels is codeStrings for texts that suit.
func (t *codeTable) codeLabels(codes []uint32, v *values, first int) {
	if t.labels == nil {
		t.labels = new([labelSlots]label)
	}
	offsets, data, labels := v.offsets[first:][:len(codes)+1], v.data, t.labels
	for i := range codes {
		start, length := int(offsets[i]), uint64(offsets[i+1]-offsets[i])
		if length >= labelBytes || start+labelBytes > len(data) {
			codes[i] = t.find(keyOf(v.at(first+i)), v, first+i)
			continue
		}
		text, mask := (*[labelBytes]byte)(data[start:start+labelBytes]), &labelMasks[length]
		a, b, c := wordOf(text[:])&mask[0], wordOf(text[8:])&mask[1], wordOf(text[16:])&mask[2]
		d := wordOf(text[24:])&mask[3] | (length+1)<<56
		slot := &labels[((a+3*c)*0x9E3779B97F4A7C15+(b+3*d)*0xE7037ED1A0B428DB)>>55%labelSlots]
		if slot.words[0]^a|(slot.words[1]^b)|(slot.words[2]^c)|(slot.words[3]^d) != 0 {
			slot.words = [4]uint64{a, b, c, d}
			slot.code = t.find(keyOf(v.at(first+i)), v, first+i)
		}
		codes[i] = slot.code
	}
}

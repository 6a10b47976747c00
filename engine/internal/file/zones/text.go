package zones

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/mem"
)

// boundBytes bounds some rows of text or bytes, or all if picks is nil. They start with what low holds.
func (m *measurer) boundBytes(a arrow.Array, picks []uint32) {
	switch a.DataType().ID() {
	case arrow.STRING, arrow.BINARY:
		boundText(m, column.StringsOf[int32](a), a.Len(), picks)
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		boundText(m, column.StringsOf[int64](a), a.Len(), picks)
	default:
		width, offsets := a.DataType().(*arrow.FixedSizeBinaryType).ByteWidth, mem.AllocOf[int64](a.Len()+1)
		defer mem.FreeOf(offsets)
		first := a.Data().Offset()
		for i := range offsets {
			offsets[i] = int64((first + i) * width)
		}
		text := column.Strings[int64]{Offsets: offsets}
		if width > 0 {
			text.Data = a.Data().Buffers()[1].Bytes()
		}
		boundText(m, text, a.Len(), picks)
	}
}

// boundText compares a word of each value, not the whole. Where the values begin alike, it goes on to a later word.
func boundText[O int32 | int64](m *measurer, text column.Strings[O], rows int, picks []uint32) {
	offsets := text.Offsets[:rows+1]
	m.high = append(m.high[:0], m.low...)
	for done := false; !done; {
		var least, greatest uint64
		skip := len(m.low)
		if picks == nil {
			least, greatest = bounds.Text(text.Data, offsets, skip)
		} else {
			least, greatest = bounds.PickedText(text.Data, offsets, picks, skip)
		}
		done = m.addWord(least, greatest)
	}
}

// addWord takes the bounds of the word after the prefix in low and high. It reports whether they tell the values
// apart well enough. If not, it lengthens the prefix.
func (m *measurer) addWord(least, greatest uint64) (done bool) {
	skip, shared := len(m.low), bits.LeadingZeros64(least^greatest)/8
	m.low, m.high = binary.BigEndian.AppendUint64(m.low, least), binary.BigEndian.AppendUint64(m.high, greatest)
	ended := shared == 8 && byte(greatest) == 0 && skip+8 >= int(m.width)
	if shared < 4 || ended || skip+shared > mostSharedBytes {
		m.low, m.high = bytes.TrimRight(m.low, "\x00"), pastPrefix(m.high)
		return true
	}
	m.low, m.high = m.low[:skip+shared], m.high[:skip+shared]
	return false
}

// pastPrefix turns a prefix into the least key that is above all that start with it. That is empty if there is none.
func pastPrefix(prefix []byte) []byte {
	for len(prefix) > 0 && prefix[len(prefix)-1] == 0xFF {
		prefix = prefix[:len(prefix)-1]
	}
	if len(prefix) > 0 {
		prefix[len(prefix)-1]++
	}
	return prefix
}

package encode

// So many bytes are handed to the store where they lie. Fewer are cheaper to copy.
const borrowedBytes = 2 << 10

// zipper gathers a page's buffer from bytes that it copies and values that it borrows.
type zipper struct {
	*buffer  // what was copied
	lending  bool
	borrowed []loan
	extra    int // borrowed bytes
}

type loan struct {
	at    int // in the copied bytes
	value []byte
}

func (z *zipper) size() int { return len(z.bytes) + z.extra }

// add borrows only whole words, so that the copied bytes tell how the end is aligned.
func (z *zipper) add(value []byte) {
	if words := len(value) &^ 7; z.lending && words >= borrowedBytes {
		z.borrowed, z.extra = append(z.borrowed, loan{len(z.bytes), value[:words]}), z.extra+words
		value = value[words:]
	}
	z.write(value)
}

// rewind drops all that came after so many copied bytes.
func (z *zipper) rewind(copied int) {
	for n := len(z.borrowed); n > 0 && z.borrowed[n-1].at > copied; n-- {
		z.borrowed, z.extra = z.borrowed[:n-1], z.extra-len(z.borrowed[n-1].value)
	}
	z.cut(copied)
}

func (z *zipper) finish() Buffer {
	parts, at := make(Buffer, 0, 2*len(z.borrowed)+1), 0
	for _, l := range z.borrowed {
		parts, at = append(parts, z.bytes[at:l.at], l.value), l.at
	}
	return append(parts, z.bytes[at:])
}

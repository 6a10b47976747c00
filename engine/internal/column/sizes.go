package column

import "github.com/apache/arrow-go/v18/arrow"

// Bytes is the size of the data that an array's rows use, with all of a dictionary.
func Bytes(a arrow.Array) int64 { return bytesOf(sourceOf(a.Data()), 0, a.Len(), false) }

// Share is Bytes, but it counts no more entries of a dictionary than there are rows. Many arrays may have one dictionary.
func Share(a arrow.Array) int64 { return bytesOf(sourceOf(a.Data()), 0, a.Len(), true) }

// BatchBytes is the sum of Bytes over a batch's columns.
func BatchBytes(batch arrow.RecordBatch) (size int64) {
	for _, a := range batch.Columns() {
		size += Bytes(a)
	}
	return size
}

// OwnBytes is the Share of so many first rows of a batch.
func OwnBytes(batch arrow.RecordBatch, rows int64) (size int64) {
	for _, a := range batch.Columns() {
		size += bytesOf(sourceOf(a.Data()), 0, int(rows), true)
	}
	return size
}

// RowBytes is the Share of an average row, and at least 1.
func RowBytes(batch arrow.RecordBatch) int64 {
	return OwnBytes(batch, batch.NumRows())/max(batch.NumRows(), 1) + 1
}

// Tally measures the batches of a stream.
type Tally struct{ last, now []place }

// Add is BatchBytes, without the dictionaries that lie where those of the batch before did.
func (t *Tally) Add(batch arrow.RecordBatch) int64 {
	size := BatchBytes(batch)
	t.last, t.now = t.now, t.last[:0]
	for _, a := range batch.Columns() {
		size -= t.repeated(a.Data())
	}
	return max(size, 0)
}

func (t *Tally) repeated(data arrow.ArrayData) (size int64) {
	if data.DataType().ID() == arrow.DICTIONARY {
		entries, number := sourceOf(data.Dictionary()), len(t.now)
		t.now = append(t.now, placeOf(entries))
		if number < len(t.last) && t.now[number].flat && t.now[number] == t.last[number] {
			return bytesOf(entries, 0, entries.data.Len(), false)
		}
	}
	for _, child := range data.Children() {
		size += t.repeated(child)
	}
	return size
}

// bytesOf counts a dictionary whole, unless the rows pay only shares of it.
func bytesOf(s source, start, rows int, shares bool) (size int64) {
	if rows == 0 {
		return 0
	}
	if s.validity() != nil {
		size = int64(BitmapBytes(rows))
	}
	switch kind, width := layoutOf(s.data.DataType()); kind {
	case bitLayout:
		size += int64(BitmapBytes(rows))
	case fixedLayout:
		size += int64(rows * width)
	case dictionaryLayout:
		values := s.data.Dictionary()
		entries := bytesOf(sourceOf(values), 0, values.Len(), shares)
		if shares && rows < values.Len() {
			entries = entries / int64(values.Len()) * int64(rows)
		}
		size += int64(rows*width) + entries
	case bytesLayout, largeBytesLayout:
		from, to, offsetBytes := s.extent(kind, start, rows)
		size += int64(rows*offsetBytes + to - from)
	case listLayout, largeListLayout:
		from, to, offsetBytes := s.extent(kind, start, rows)
		size += int64(rows*offsetBytes) + bytesOf(s.child(0, 0), from, to-from, shares)
	case fixedListLayout:
		size += bytesOf(s.child(0, width), start*width, rows*width, shares)
	case structLayout:
		for i := range s.data.Children() {
			size += bytesOf(s.child(i, 1), start, rows, shares)
		}
	}
	return size
}

package filewriter

import (
	"lance_go/engine/internal/file/annex"
	"lance_go/engine/internal/file/checksum"
	"lance_go/engine/internal/file/zones"
)

const fewRows = 4096

// addZones writes the zones of the columns that have some, and returns the annex that points to them.
func (w *Writer) addZones(to *appender) annex.Annex {
	var stored []byte
	sizes := make([]uint32, len(w.columns))
	for i, c := range w.columns {
		if start := len(stored); c.zones != nil {
			stored = c.zones.AppendStored(stored, c.Field())
			sizes[i] = uint32(len(stored) - start)
		}
	}
	// A few narrow rows are read as soon as their zones would be.
	if stored == nil || w.rows < fewRows && uint64(len(stored)) > to.size/16 {
		return nil
	}
	return annex.Annex{}.With(annex.Zones, zones.Section(to.addUnaligned(stored).position, sizes))
}

// addChecksums ends what blocks cover, and writes the sums of those and of the blob files.
func (w *Writer) addChecksums(to *appender) *checksum.Section {
	if to.summer == nil {
		return nil
	}
	to.sum()
	sums, size := to.summer.Finish()
	section := &checksum.Section{Covered: int64(size)}
	to.summer = nil
	to.addUnaligned(sums)
	for _, summer := range w.blobs.summers {
		sums, size := summer.Finish()
		section.BlobFiles = append(section.BlobFiles, int64(size))
		to.addUnaligned(sums)
	}
	return section
}

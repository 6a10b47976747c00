package file_test

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/file/annex"
	"lance_go/engine/internal/file/checksum"
	"lance_go/engine/internal/file/zones"
)

// FuzzAnnex starts behind the CRCs, which a changed file would not get past.
func FuzzAnnex(f *testing.F) {
	const fileSize = 1 << 20
	sums := checksum.Section{Covered: 9000, BlobFiles: []int64{5000}}
	f.Add([]byte(annex.Annex{}.With(annex.Zones, zones.Section(64, []uint32{0, 30})).With(annex.Checksums, sums.Stored())))
	f.Add([]byte(zones.List{}.With(zones.Zone{Rows: 9, Low: []byte("a"), High: []byte("b")})))
	f.Fuzz(func(t *testing.T, data []byte) {
		sections, err := annex.Parse(annex.Annex(data).Stored(128), 128)
		require.NoError(t, err)
		for number := range 4 {
			at := zones.Locate(sections.Section(annex.Zones), number, fileSize)
			require.True(t, at.Offset >= 0 && at.Size >= 0 && at.Offset+at.Size <= fileSize)
		}
		if layout := checksum.Parse(sections.Section(annex.Checksums), fileSize); layout != nil {
			for number := range uint32(4) {
				covered, first := layout.Span(number)
				last := first + (covered+checksum.BlockSize-1)/checksum.BlockSize
				require.True(t, first >= 0 && covered >= 0 && layout.Covered+4*last <= fileSize)
			}
		}
		again := zones.List{}
		for zone := range zones.List(data).All() {
			again = again.With(zone)
		}
		require.Equal(t, string(data[:len(again)]), string(again))
		zones.Parse(append(binary.LittleEndian.AppendUint32(nil, annex.Sum(data)), data...))
	})
}

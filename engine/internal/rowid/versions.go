package rowid

import (
	"sort"

	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
)

// Versions holds a table version for each physical row of a fragment: when it was created, or last updated.
// The zero value has no rows, and Append adds some.
type Versions struct {
	runs []versionRun
}

type versionRun struct {
	end     uint32
	version uint64
}

// DecodeVersions parses the versions of a fragment of that many physical rows. Without data every row has version 1.
func DecodeVersions(data []byte, rows int64) (*Versions, error) {
	versions := &Versions{}
	if len(data) == 0 {
		versions.Append(1, rows)
		return versions, nil
	}
	fields := pb.Fields{Rest: data}
	for fields.Next() {
		if fields.Tag != sequenceRun {
			continue
		}
		version, length, ok := parseRun(fields.Bytes)
		if !ok || length > uint64(rows-versions.Len()) {
			return nil, errBadSequence
		}
		versions.Append(version, int64(length))
	}
	if fields.Failed {
		return nil, errBadSequence
	}
	if versions.Len() != rows {
		return nil, errs.Corrupt.Errorf("there are %d row versions for %d rows", versions.Len(), rows)
	}
	return versions, nil
}

// The tags of the usual fields. After many updates there is a run for each row, too many for the library's allocations.
const (
	sequenceRun, runSpan, spanRange  = 1<<3 | pb.Delimited, 1<<3 | pb.Delimited, 1<<3 | pb.Delimited
	runVersion, rangeStart, rangeEnd = 2<<3 | pb.Varint, 1<<3 | pb.Varint, 2<<3 | pb.Varint
)

func parseRun(data []byte) (version, length uint64, ok bool) {
	fields := pb.Fields{Rest: data}
	for fields.Next() {
		switch fields.Tag {
		case runSpan:
			length, ok = spanLength(fields.Bytes)
		case runVersion:
			version = fields.Value
		}
	}
	return version, length, ok && !fields.Failed
}

func spanLength(data []byte) (length uint64, ok bool) {
	span := pb.Fields{Rest: data}
	if !span.Next() || span.Tag != spanRange || len(span.Rest) > 0 {
		var wire pb.IdSegment
		if proto.Unmarshal(data, &wire) != nil {
			return 0, false
		}
		return segmentLength(&wire)
	}
	var start, end uint64
	bounds := pb.Fields{Rest: span.Bytes}
	for bounds.Next() {
		switch bounds.Tag {
		case rangeStart:
			start = bounds.Value
		case rangeEnd:
			end = bounds.Value
		}
	}
	return end - start, start <= end && !bounds.Failed
}

// EncodeVersion encodes one version for so many rows.
func EncodeVersion(version uint64, rows int64) []byte {
	var versions Versions
	versions.Append(version, rows)
	return versions.Encode()
}

// Len is the number of rows.
func (v *Versions) Len() int64 {
	if len(v.runs) == 0 {
		return 0
	}
	return int64(v.runs[len(v.runs)-1].end)
}

// Append adds rows of one version.
func (v *Versions) Append(version uint64, rows int64) {
	switch last := len(v.runs) - 1; {
	case rows == 0:
	case last >= 0 && v.runs[last].version == version:
		v.runs[last].end += uint32(rows)
	default:
		v.runs = append(v.runs, versionRun{uint32(v.Len() + rows), version})
	}
}

// AppendEach adds a row for each version.
func (v *Versions) AppendEach(versions []uint64) {
	for start, end := 0, 0; start < len(versions); start = end {
		for end < len(versions) && versions[end] == versions[start] {
			end++
		}
		v.Append(versions[start], int64(end-start))
	}
}

// Replace returns the versions with one of them changed to another.
func (v *Versions) Replace(from, to uint64) *Versions {
	replaced := &Versions{}
	for _, run := range v.runs {
		if run.version == from {
			run.version = to
		}
		replaced.Append(run.version, int64(run.end)-replaced.Len())
	}
	return replaced
}

// Encode is the inverse of DecodeVersions.
func (v *Versions) Encode() []byte {
	var data []byte
	bounds := &pb.IdSegment_Range{}
	run := &pb.VersionSequence_Run{Span: &pb.IdSegment{Kind: &pb.IdSegment_Range_{Range: bounds}}}
	one := &pb.VersionSequence{Runs: []*pb.VersionSequence_Run{run}}
	for _, next := range v.runs {
		bounds.Start, bounds.End, run.Version = bounds.End, uint64(next.end), next.version
		data, _ = proto.MarshalOptions{}.MarshalAppend(data, one) // Messages join by appending, and only text can fail.
	}
	return data
}

func (v *Versions) runAt(offset uint32) int {
	return sort.Search(len(v.runs), func(i int) bool { return v.runs[i].end > offset })
}

// Fill fills dst with the versions of the rows from start on, which must exist.
func (v *Versions) Fill(dst []uint64, start uint32) {
	for i := v.runAt(start); len(dst) > 0; i++ {
		run := v.runs[i]
		out := dst[:min(len(dst), int(run.end-start))]
		for j := range out {
			out[j] = run.version
		}
		dst, start = dst[len(out):], run.end
	}
}

// Pick fills dst with the version of each offset, which must exist. Any order works.
func (v *Versions) Pick(dst []uint64, offsets []uint32) {
	var (
		run   versionRun
		known uint32 // an offset inside run
	)
	for i, offset := range offsets {
		if offset < known || offset >= run.end {
			run, known = v.runs[v.runAt(offset)], offset
		}
		dst[i] = run.version
	}
}

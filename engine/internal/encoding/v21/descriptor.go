package v21

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

var descriptorOptions = proto.UnmarshalOptions{RecursionLimit: 4 * schema.MaxDepth, DiscardUnknown: true}

// Pages of one size and encoding have the same descriptor, in any file, and parsing it is half the cost of a
// small page. So the last one with each hash is kept, unless it is long enough to hold a symbol table.
var (
	recentDescriptors [256]atomic.Pointer[parsedDescriptor]
	descriptorSeed    = maphash.MakeSeed()
)

const longestKeptDescriptor = 256

type parsedDescriptor struct {
	stored []byte
	layout pb.PageLayout
}

// parseDescriptor returns a message that must not be changed.
func parseDescriptor(stored []byte) (*pb.PageLayout, error) {
	slot := &recentDescriptors[maphash.Bytes(descriptorSeed, stored)%uint64(len(recentDescriptors))]
	if recent := slot.Load(); recent != nil && bytes.Equal(recent.stored, stored) {
		return &recent.layout, nil
	}
	parsed := new(parsedDescriptor)
	if err := descriptorOptions.Unmarshal(stored, &parsed.layout); err != nil {
		return nil, errs.Corrupt.Errorf("a page's layout cannot be parsed: %w", err)
	}
	if len(stored) <= longestKeptDescriptor {
		parsed.stored = bytes.Clone(stored)
		slot.Store(parsed)
	}
	return &parsed.layout, nil
}

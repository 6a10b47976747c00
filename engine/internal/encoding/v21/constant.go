package v21

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/encoding/repdef"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/store"
)

// constant is a page with one value or none. Its buffers are the value, unless that is in the
// descriptor, and the two kinds of levels, unless every row is alike.
type constant struct {
	indexless
	shape    *repdef.Shape
	value    *values.Dictionary // nil if every slot is null
	rep, def []uint16
	// milestones holds the level at which every milestoneRows-th row starts, and then the end.
	milestones []int
}

const (
	milestoneRows = 1024
	// Runs are the densest form of levels.
	mostLevelsPerByte = 256
)

var errConstant = errs.Corrupt.Errorf("a constant page's value cannot be parsed")

func (p *page) loadConstant(ctx context.Context, object store.Object, buffers []encoding.Buffer, descriptor *pb.PageLayout_Constant, kind arrow.DataType) (err error) {
	l := &constant{}
	if l.shape, err = repdef.NewShape(descriptor.Layers); err != nil {
		return err
	}
	if len(buffers) > 3 {
		return errBuffers
	}
	loaded, err := encoding.Load(ctx, object, buffers...)
	if err != nil {
		return err
	}
	defer loaded.Free()
	levels := loaded[len(loaded)%2:]
	if descriptor.Value != nil {
		l.value, err = constantOf(kind, [][]byte{descriptor.Value})
	} else if len(levels) < len(loaded) {
		l.value, err = constantOf(kind, splitValue(loaded[0]))
	}
	if err != nil {
		return err
	}
	if len(levels) > 0 {
		if l.rep, err = pageLevels(descriptor.Rep, levels[0], descriptor.RepCount); err != nil {
			return err
		}
		if l.def, err = pageLevels(descriptor.Def, levels[1], descriptor.DefCount); err != nil {
			return err
		}
	}
	if !l.findRows(p.rows) {
		return repdef.ErrBadLevels
	}
	p.layout, p.shape, p.dictionary = l, l.shape, l.value
	if p.heldBytes += 2 * (len(l.rep) + len(l.def)); l.value != nil {
		p.heldBytes += l.value.Bytes()
	}
	return nil
}

// Constant implements encoding.Constant.
func (t *tree) Constant(ctx context.Context) ([]byte, error) {
	if t.root.children != nil || len(t.leaves) != 1 || len(t.leaves[0].Pages) != 1 {
		return nil, nil
	}
	l := t.leaves[0]
	only, err := l.page(ctx, 0, encoding.Rows{})
	if err != nil {
		return nil, l.Blame(l.field.Name, err)
	}
	if stored, ok := only.layout.(*constant); ok && stored.value != nil && stored.rep == nil && stored.def == nil {
		return stored.value.Text(0), nil
	}
	return nil, nil
}

// splitValue reads a u32 count, that many u32 sizes, and the Arrow buffers of one value. It returns nil for damage.
func splitValue(stored []byte) (buffers [][]byte) {
	if len(stored) < 4 || codec.Uint(stored, 4) >= uint64(len(stored)/4) {
		return nil
	}
	count := int(codec.Uint(stored, 4))
	rest := stored[4+4*count:]
	for _, size := range mem.View[uint32](stored)[1 : 1+count] {
		if int(size) > len(rest) {
			return nil
		}
		buffers, rest = append(buffers, rest[:size]), rest[size:]
	}
	return buffers
}

func constantOf(kind arrow.DataType, buffers [][]byte) (*values.Dictionary, error) {
	one := values.NewBuilder(kind, 0)
	defer one.Free()
	switch {
	case one.IsVariable() && len(buffers) == 2:
		width := 4
		if arrow.IsLargeBinaryLike(kind.ID()) {
			width = 8
		}
		if err := codec.AppendVariable(one, buffers[0], width, buffers[1], 1, encoding.Span(0, 1)); err != nil {
			return nil, err
		}
	case one.Bits > 0 && len(buffers) == 1 && len(buffers[0])*8 >= one.Bits:
		one.AppendFixed(buffers[0], encoding.Span(0, 1))
	default:
		return nil, errConstant
	}
	return values.NewDictionary(one), nil
}

func pageLevels(descriptor *pb.Codec, stored []byte, count uint64) ([]uint16, error) {
	decoder, err := levelCodec(descriptor, codec.RawLevels)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	if descriptor == nil {
		count = uint64(len(stored) / 2)
	}
	if count == 0 || count > uint64(len(stored))*mostLevelsPerByte {
		return nil, repdef.ErrBadLevels
	}
	var buffer levelBuffer
	defer buffer.free()
	levels, err := buffer.decode(decoder, stored, int(count))
	return slices.Clone(levels), err
}

// findRows sets the milestones, and reports whether the levels hold that many rows.
func (l *constant) findRows(rows int) bool {
	if l.shape.MaxRep == 0 {
		return l.def == nil || len(l.def) == rows
	}
	found := 0
	for i, level := range l.rep {
		if level >= l.shape.MaxRep {
			if found%milestoneRows == 0 {
				l.milestones = append(l.milestones, i)
			}
			found++
		}
	}
	l.milestones = append(l.milestones, len(l.rep))
	return found == rows && l.milestones[0] == 0 && (l.def == nil || len(l.def) == len(l.rep))
}

func (*constant) queue(*output, *part) error { return nil }

func (l *constant) decode(out *output, p *part) error {
	rows := p.rows
	first := out.nesting.Slots
	memberless := out.values.Type.ID() == arrow.STRUCT && out.values.Members == nil // valid without a value
	switch {
	case l.shape.MaxRep > 0:
		if err := l.appendLists(&out.nesting, rows); err != nil {
			return err
		}
	case l.def == nil && l.value == nil && !memberless:
		out.nesting.AppendNullLeaves(rows.Len())
	default:
		out.nesting.AppendFlat(l.shape, l.def, rows)
	}
	if err := out.values.CheckRoom(out.nesting.Slots); err != nil {
		return err
	}
	slots := out.nesting.Slots - first
	if l.value == nil {
		out.values.AppendBlank(slots)
		return nil
	}
	zeros := mem.Zeroed(4 * slots)
	defer mem.Free(zeros)
	return out.values.AppendCodes(l.value, mem.View[uint32](zeros))
}

func (l *constant) appendLists(nesting *repdef.Builder, rows encoding.Rows) error {
	var choice repdef.Choice
	for rows.Len() > 0 {
		mile := rows.Start() / milestoneRows
		start, end := l.milestones[mile], l.milestones[mile+1]
		rep, def := l.rep[start:end], l.def
		if def != nil {
			def = def[start:end]
		}
		inside, rest := rows.Cut((mile + 1) * milestoneRows)
		if err := choice.Choose(l.shape, rep, def, inside.From(mile*milestoneRows)); err != nil {
			return err
		}
		if err := nesting.AppendChosen(l.shape, rep, def, choice.Levels); err != nil {
			return err
		}
		rows = rest
	}
	return nil
}

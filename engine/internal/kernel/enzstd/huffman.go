package enzstd

import (
	"encoding/binary"
	"math"
)

const longestCode = 11

// huffman is the code of a block's literals, and the scratch space to make it.
type huffman struct {
	codes   [256]struct{ value, width uint16 } // The assembly knows this layout.
	weights [256]uint8                         // 0 for a byte that has no code, and more the shorter that is
	last    int                                // the highest byte that has one
	// How many bytes have each weight.
	perWeight [16]uint32
	table     table
}

// leaf is a byte that occurs.
type leaf uint32

func (l leaf) count() uint32 { return uint32(l >> 8) }
func (l leaf) symbol() uint8 { return uint8(l) }

// rank has four steps for each doubling of the count.
func (l leaf) rank() uint8 { return uint8(math.Float32bits(float32(int32(l>>8)))>>21 - 127<<2) }

const ranks = 4 * 18

// build makes the code for one literal or more.
func (h *huffman) build(literals []byte) {
	var found, sorted [256 + 1]leaf
	leaves := countBytes(&found, literals)
	if len(leaves) == 1 { // A code has two symbols or more.
		only := leaves[0].symbol()
		leaves = append(leaves[:0], 1<<8|leaf(only&^1), 1<<8|leaf(only|1))
	}
	sortRoughly(sorted[:len(leaves)], leaves)
	// Taking the rarest for more common than they are keeps their codes short.
	var depths [256]uint8
	log := longestCode + 1
	for floor := uint32(len(literals)) / 1500; log > longestCode; floor += floor/2 + 1 {
		log = measureTree(&depths, &sorted, len(leaves), floor)
	}
	h.weights, h.perWeight, h.last = [256]uint8{}, [16]uint32{}, int(leaves[len(leaves)-1].symbol())
	for i, each := range sorted[:len(leaves)] {
		weight := uint8(log+1) - depths[uint8(i)]
		h.weights[each.symbol()] = weight
		h.perWeight[weight%16]++
	}
	// The longest codes have the lowest values, and those of one length follow the order of their bytes.
	var next [16]uint16
	for weight := 1; weight < log; weight++ {
		next[weight+1] = (next[weight] + uint16(h.perWeight[weight])) / 2
	}
	for _, each := range leaves {
		code, weight := &h.codes[each.symbol()], h.weights[each.symbol()]%16
		code.value, code.width = next[weight], uint16(log+1)-uint16(weight)
		next[weight]++
	}
}

// countBytes returns those that occur, in order.
func countBytes(leaves *[256 + 1]leaf, text []byte) []leaf {
	// An addition waits for the last one to the same count, so neighbours use different counts.
	var counts [4][256]uint16
	for ; len(text) >= 8; text = text[8:] {
		eight := binary.LittleEndian.Uint64(text)
		counts[0][uint8(eight)]++
		counts[1][uint8(eight>>8)]++
		counts[2][uint8(eight>>16)]++
		counts[3][uint8(eight>>24)]++
		counts[0][uint8(eight>>32)]++
		counts[1][uint8(eight>>40)]++
		counts[2][uint8(eight>>48)]++
		counts[3][uint8(eight>>56)]++
	}
	for _, each := range text {
		counts[0][each]++
	}
	var sums [256]uint32
	for symbol := range sums {
		sums[symbol] = uint32(counts[0][symbol]) + uint32(counts[1][symbol]) + uint32(counts[2][symbol]) + uint32(counts[3][symbol])
	}
	found := 0
	for symbol := 0; symbol < len(sums); symbol += 4 {
		a, b, c, d := sums[symbol], sums[symbol+1], sums[symbol+2], sums[symbol+3]
		add := func(count uint32, symbol int) {
			leaves[found] = leaf(count<<8 | uint32(symbol))
			found += int(-count >> 31)
		}
		add(a, symbol)
		add(b, symbol+1)
		add(c, symbol+2)
		add(d, symbol+3)
	}
	return leaves[:found]
}

// sortRoughly orders leaves by rank. Any order gives a valid code, and this one a code that is hardly longer than the best.
func sortRoughly(sorted, leaves []leaf) {
	var starts [256]uint8
	var ranked [256]uint8
	for i, each := range leaves {
		ranked[uint8(i)] = each.rank()
	}
	for _, rank := range ranked[:len(leaves)] {
		starts[rank]++
	}
	sum := uint8(0)
	for rank, count := range starts[:ranks] {
		starts[rank], sum = sum, sum+count
	}
	for i, rank := range ranked[:len(leaves)] {
		sorted[starts[rank]] = leaves[i]
		starts[rank]++
	}
}

// measureTree joins the two lightest of the leaves and nodes until one is left. It gives each leaf's depth, and returns
// the greatest. No leaf weighs less than floor.
func measureTree(depths *[256]uint8, leaves *[256 + 1]leaf, count int, floor uint32) (deepest int) {
	var sums [256]uint32
	var leafParents, nodeParents [256 + 1]uint8
	leaves[count] = math.MaxUint32
	nextLeaf, nextNode := 0, 0
	for node := range count - 1 {
		sums[node] = math.MaxInt32
		sum := uint32(0)
		for range 2 {
			ofLeaf, ofNode := max(leaves[nextLeaf].count(), floor), sums[uint8(nextNode)]
			leafParents[nextLeaf], nodeParents[nextNode] = uint8(node), uint8(node) // It stays so for the one that is taken.
			isNode := int((ofNode - ofLeaf) >> 31)
			sum, nextLeaf, nextNode = sum+min(ofLeaf, ofNode), nextLeaf+1-isNode, nextNode+isNode
		}
		sums[node] = sum
	}
	var nodeDepths [256]uint8
	for node := count - 3; node >= 0; node-- {
		nodeDepths[node] = nodeDepths[nodeParents[node]] + 1
	}
	for i, parent := range leafParents[:count] {
		depths[uint8(i)] = nodeDepths[parent] + 1
	}
	return int(depths[0])
}

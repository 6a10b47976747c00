package function

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// This file has digests, and the encodings of bytes as text.

var blob = arrow.BinaryTypes.Binary

var digests = map[string]func(out, s []byte) []byte{
	"md5":    func(out, s []byte) []byte { sum := md5.Sum(s); return append(out, sum[:]...) },
	"sha224": func(out, s []byte) []byte { sum := sha256.Sum224(s); return append(out, sum[:]...) },
	"sha256": func(out, s []byte) []byte { sum := sha256.Sum256(s); return append(out, sum[:]...) },
	"sha384": func(out, s []byte) []byte { sum := sha512.Sum384(s); return append(out, sum[:]...) },
	"sha512": func(out, s []byte) []byte { sum := sha512.Sum512(s); return append(out, sum[:]...) },
}

var decoders = map[string]recoder{"hex": hex.AppendDecode, "base64": decodeBase64, "base64pad": decodeBase64}

// A recoder appends what some bytes become.
type recoder = func(out, s []byte) ([]byte, error)

func init() {
	for name, digest := range digests {
		define(name, recoding(blob, surely(digest)))
	}
	define("md5", recoding(text, func(out, s []byte) ([]byte, error) {
		var room [3 * md5.Size]byte // The sum goes after its digits, since a pointer to it would move it to the heap.
		*(*[md5.Size]byte)(room[2*md5.Size:]) = md5.Sum(s)
		out = append(out, room[:]...)
		return appendHex(out[:0], out[2*md5.Size:]), nil
	}))
	define("digest", byName(digests, func(digest func(out, s []byte) []byte) resolver {
		return recoding(blob, surely(digest))
	}))
	define("encode", byName(map[string]resolver{
		"hex":       ofBytes(text, encodeHex),
		"base64":    recoding(text, surely(base64.RawStdEncoding.AppendEncode)),
		"base64pad": recoding(text, surely(base64.StdEncoding.AppendEncode)),
	}, asLarge))
	define("decode", byName(decoders, func(decode recoder) resolver { return asLarge(recoding(blob, decode)) }))
	define("to_hex", plain(text, func(c *Call) (arrow.Array, error) {
		values, digits := column.Values[uint64](c.Args[0]), make([]uint64, 2*column.RunRows+mem.Slack/8)
		return evenly(c, 1, func(pieces []piece, first int) {
			for i, value := range values[first:][:len(pieces)] {
				skipped, turned := bits.LeadingZeros64(value|1)/4, bits.ReverseBytes64(value)
				pieces[i] = piece{Start: 16*i + skipped, Size: 16 - skipped}
				digits[2*i+1] = hexDigits(uint32(turned >> 32))
				if skipped < 8 {
					digits[2*i] = hexDigits(uint32(turned))
				}
			}
		}, mem.Bytes(digits))
	}, 0, integer))
	define("uuid", func(args []Arg) (*Overload, error) {
		_, err := match(args, 0)
		return &Overload{Result: text, Volatile: true, Cost: searchCost, Run: randomUUIDs}, err
	})
}

func surely(change func(out, s []byte) []byte) recoder {
	return func(out, s []byte) ([]byte, error) { return change(out, s), nil }
}

// appendHex is hex.AppendEncode, many bytes at a time.
func appendHex(out, s []byte) []byte {
	start := len(out)
	out = slices.Grow(out, 2*len(s))[:start+2*len(s)]
	at := lanes.Hex(mem.View[[2]byte](out[start:]), s)
	for ; at+4 <= len(s); at += 4 {
		binary.LittleEndian.PutUint64(out[start+2*at:][:8], hexDigits(binary.LittleEndian.Uint32(s[at:at+4])))
	}
	hex.Encode(out[start+2*at:], s[at:])
	return out
}

// hexDigits spells four bytes. The first is the lowest, in both words.
func hexDigits(four uint32) uint64 {
	const ones = 0x0101_0101_0101_0101
	spread := (uint64(four) | uint64(four)<<16) & 0x0000_FFFF_0000_FFFF
	spread = (spread | spread<<8) & 0x00FF_00FF_00FF_00FF
	digits := (spread>>4 | spread<<8) & (0x0F * ones)
	return digits + '0'*ones + (digits+6*ones)>>4&ones*('a'-'9'-1)
}

func decodeBase64(out, s []byte) ([]byte, error) {
	return base64.RawStdEncoding.AppendDecode(out, bytes.TrimRight(s, "="))
}

// encodeHex spells a run of rows as one text.
func encodeHex(c *Call) (arrow.Array, error) {
	s, room := c.bytes(0, ""), make([]piece, min(c.Rows, column.RunRows))
	return spliced(c, func(out *column.Splicer) error {
		return s.Runs(c.Rows, func(run *column.Run) error {
			if len(run.Text) > maxValueBytes/2 { // It has one row.
				if column.Bit(c.Wanted, run.First) {
					return errTooLong
				}
				return out.Add([]piece{{}}, 1)
			}
			for i, end := range run.Starts[1:] {
				room[i].Size = 2 * int(end-run.Starts[i])
			}
			err := out.Measure(room[:run.Rows()], 1)
			if err == nil {
				out.Sources[0] = appendHex(out.Sources[0][:0], run.Text)
				out.Copy([]piece{{Size: 2 * len(run.Text)}})
			}
			return err
		})
	}, nil)
}

//go:noinline
func recoding(result arrow.DataType, recode recoder) resolver {
	return ofBytes(result, func(c *Call) (arrow.Array, error) {
		s := c.bytes(0, "")
		return texts(c, func(out []byte, row int) ([]byte, error) {
			out, err := recode(out, s.At(row))
			if err != nil {
				return nil, errs.Invalid.Errorf("%.100q does not have that encoding", s.At(row))
			}
			return out, nil
		})
	})
}

// ofBytes resolves a function of one text or binary.
func ofBytes(result arrow.DataType, run runner) resolver {
	return func(args []Arg) (*Overload, error) {
		if len(args) != 1 || !cast.ClassOf(args[0].Type).IsBytes() {
			return plain(result, nil, 0, text)(args) // A null needs no run.
		}
		return &Overload{Params: []arrow.DataType{args[0].Type}, Result: result, Cost: searchCost, Run: run}, nil
	}
}

// byName resolves a function whose second argument names one of some methods.
func byName[Method any](methods map[string]Method, resolve func(Method) resolver) resolver {
	return func(args []Arg) (*Overload, error) {
		name, err := constantText(args, 1, "method")
		if err != nil || len(args) != 2 {
			return nil, cmp.Or(err, errArguments)
		}
		method, ok := methods[name]
		if !ok {
			known := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
			return nil, errs.Invalid.Errorf("the method may be one of %s, not %.40q", known, name)
		}
		overload, err := resolve(method)(args[:1])
		if err == nil {
			overload.Params = append(overload.Params, text)
		}
		return overload, err
	}
}

// randomUUIDs gives those of version 4.
func randomUUIDs(c *Call) (arrow.Array, error) {
	return texts(c, func(out []byte, _ int) ([]byte, error) {
		var id [16]byte
		binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xF000|0x4000)
		binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
		for _, part := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
			out = append(hex.AppendEncode(out, part), '-')
		}
		return hex.AppendEncode(out, id[10:]), nil
	})
}

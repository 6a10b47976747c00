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

var encoders = map[string]func(out, s []byte) []byte{
	"hex": appendHex, "base64": base64.RawStdEncoding.AppendEncode, "base64pad": base64.StdEncoding.AppendEncode,
}

var decoders = map[string]recoder{"hex": hex.AppendDecode, "base64": decodeBase64, "base64pad": decodeBase64}

// A recoder appends what some bytes become.
type recoder = func(out, s []byte) ([]byte, error)

func init() {
	for name, digest := range digests {
		define(name, recoding(blob, surely(digest)))
	}
	define("md5", recoding(text, func(out, s []byte) ([]byte, error) {
		sum := md5.Sum(s)
		return appendHex(out, sum[:]), nil
	}))
	define("digest", byName(digests, func(digest func(out, s []byte) []byte) resolver {
		return recoding(blob, surely(digest))
	}))
	define("encode", byName(encoders, func(encode func(out, s []byte) []byte) resolver {
		return recoding(text, surely(encode))
	}))
	define("decode", byName(decoders, func(decode recoder) resolver { return recoding(blob, decode) }))
	define("to_hex", plain(text, func(c *Call) (arrow.Array, error) {
		values, digits := column.Values[uint64](c.Args[0]), make([]uint64, 2*column.RunRows+mem.Slack/8)
		return evenly(c, 1, func(pieces []piece, first int) {
			for i, value := range values[first:][:len(pieces)] {
				skipped, turned := bits.LeadingZeros64(value|1)/4, bits.ReverseBytes64(value)
				digits[2*i+1], pieces[i] = hexDigits(uint32(turned>>32)), piece{Start: 16*i + skipped, Size: 16 - skipped}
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

// appendHex is hex.AppendEncode, four bytes at a time.
func appendHex(out, s []byte) []byte {
	whole, start := len(s)&^3, len(out)
	out = slices.Grow(out, 2*len(s))[:start+2*whole]
	for at := 0; at < whole; at += 4 {
		binary.LittleEndian.PutUint64(out[start+2*at:][:8], hexDigits(binary.LittleEndian.Uint32(s[at:at+4])))
	}
	return hex.AppendEncode(out, s[whole:])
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

//go:noinline
func recoding(result arrow.DataType, recode recoder) resolver {
	return func(args []Arg) (*Overload, error) {
		if len(args) != 1 || !cast.ClassOf(args[0].Type).IsBytes() {
			return plain(result, nil, 0, text)(args) // A null needs no run.
		}
		run := func(c *Call) (arrow.Array, error) {
			s := c.bytes(0, "")
			return texts(c, func(out []byte, row int) ([]byte, error) {
				out, err := recode(out, s.At(row))
				if err != nil {
					return nil, errs.Invalid.Errorf("%.100q does not have that encoding", s.At(row))
				}
				return out, nil
			})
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

package main

import "lance_go/engine"

func init() {
	registerShort("row_ids.encode", func(c *call, _, _ none) (any, error) {
		return engine.EncodeRowIDs(c.numbers()), nil
	})
	registerShort("row_ids.decode", func(c *call, _, _ none) (any, error) { return engine.DecodeRowIDs(c.binary) })
}

package main

import "lance_go/engine"

func init() {
	register("evaluate", func(c *call, _ none, sql string) (any, error) {
		source, err := c.batches()
		if err != nil {
			return nil, err
		}
		layout, batches, err := engine.Evaluate(c.ctx, sql, source)
		if err == nil {
			c.returnBatches(layout, batches...)
		}
		return nil, err
	})
}

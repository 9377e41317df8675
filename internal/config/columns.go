package config

import (
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
)

// Spelling returns how the config says that numbers and dates are written.
func (c *Config) Spelling() table.Options {
	return table.Options{Decimal: c.Data.Decimal, DateOrder: c.Data.DateOrder}
}

// TrainingOptions makes a table reader give the columns that a learner may use.
func (c *Config) TrainingOptions() table.Options {
	data, o := &c.Data, c.Spelling()
	required, ignored, read := encode.Among(data.Required()), encode.Among(data.Ignore), c.ReadByKernel()
	o.Use = func(name string) bool { return required(name) || data.Features == nil && !ignored(name) && read(name) }
	o.Text = slices.Concat(data.Categorical, data.Text)
	return o
}

// Required returns the columns that every batch of training rows must have.
func (d *Data) Required() []string {
	names := slices.Concat(d.Labels, d.Features)
	if d.Weight != "" {
		names = append(names, d.Weight)
	}
	return names
}

// NamedByKernel returns a test for the columns that some kernel lists.
func (c *Config) NamedByKernel() func(string) bool {
	var names []string
	for _, k := range c.Kernels {
		names = append(names, k.Columns...)
	}
	return encode.Among(names)
}

// ReadByKernel returns a test for the columns that some kernel reads.
func (c *Config) ReadByKernel() func(string) bool {
	if c.Kernels == nil || slices.ContainsFunc(c.Kernels, func(k Kernel) bool { return k.Columns == nil }) {
		return func(string) bool { return true }
	}
	return c.NamedByKernel()
}

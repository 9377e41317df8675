package config

import (
	"slices"

	"github.com/etastream/etastream/internal/table"
)

// Spelling returns how the config says that numbers and dates are written.
func (c *Config) Spelling() table.Options {
	return table.Options{Decimal: c.Data.Decimal, DateOrder: c.Data.DateOrder}
}

// TrainingOptions makes a table reader give the columns that a learner may use.
func (c *Config) TrainingOptions() table.Options {
	data, o := &c.Data, c.Spelling()
	required, ignored, read := table.Among(data.Required()), table.Among(data.Ignore), c.Kernels.Read()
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

// Named returns a test for the columns that some kernel lists.
func (ks Kernels) Named() func(string) bool {
	var names []string
	for _, k := range ks {
		names = append(names, k.Columns...)
	}
	return table.Among(names)
}

// Read returns a test for the columns that some kernel reads.
func (ks Kernels) Read() func(string) bool {
	if ks == nil || slices.ContainsFunc(ks, func(k Kernel) bool { return k.Columns == nil }) {
		return func(string) bool { return true }
	}
	return ks.Named()
}

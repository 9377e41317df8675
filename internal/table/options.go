package table

import "fmt"

// Options says which columns to read and settles what a CSV file leaves open.
type Options struct {
	// Use reports whether a column is wanted; nil wants all. It gets the name
	// as the input spells it. Other columns are skipped whatever their type,
	// and their odd cells and repeated names are no error.
	Use func(name string) bool
	// Text lists CSV columns to be read as strings whatever they look like.
	Text []string
	// Decimal is the decimal mark of CSV numbers: ".", "," or "" to detect it.
	Decimal string
	// DateOrder is the order of dates such as 01/02/2024: "dmy", "mdy" or "",
	// with which it is detected in CSV and such strings are left alone elsewhere.
	DateOrder string
}

// Uses reports whether a column is wanted.
func (o Options) Uses(name string) bool { return o.Use == nil || o.Use(name) }

// Check refuses a decimal mark or date order that is not known.
func (o Options) Check() error {
	if o.Decimal != "" && o.Decimal != "." && o.Decimal != "," {
		return fmt.Errorf(`data.decimal is %s, and must be "." or ","`, Quote(o.Decimal))
	}
	if o.DateOrder != "" && o.DateOrder != "dmy" && o.DateOrder != "mdy" {
		return fmt.Errorf("data.date_order is %s, and must be dmy or mdy", Quote(o.DateOrder))
	}
	return nil
}

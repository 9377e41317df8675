// Package contract holds the tests of what the project promises as a whole: its
// exported Go API, and the direction of its imports.
package contract

// Package parity holds the tests that span the whole compiler: that the three entry points give
// the same bits, on each back end, and that those bits are right.
package parity

// Package architecture holds the test that keeps imports pointing one way.
package architecture

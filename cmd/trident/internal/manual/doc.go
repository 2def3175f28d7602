// Package manual has only tests, which hold README.md and the pages in docs to the product.
// docs/design.md says what they ask of a page.
package manual

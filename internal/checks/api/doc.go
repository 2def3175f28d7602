// Package api has only a test, which holds the public packages to the record in api/v1.txt.
package api

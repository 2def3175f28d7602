//go:build !(amd64 || arm64) || purego

package kernel

func accelerated() []*Set { return nil }

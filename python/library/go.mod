module github.com/trident-compiler/trident/python/library

go 1.26.0

// Package ecosystem holds the parity tests of models from Gorgonia and onnx-go. They are apart from
// the others because those libraries are slow to link.
package ecosystem

package onnx

// Operators returns the table of all operators.
var Operators = operators

// Package cu runs engines on the buffers and streams of gorgonia.org/cu, with no copy.
//
// It needs the build tag "cu", cgo and CUDA 12's headers, and a program that links it starts only
// where there is a driver. Without the tag it is empty.
//
// Engines live in a GPU's primary context, as do the CUDA runtime, cuBLAS and cuDNN. Buffers and
// streams belong to the context that made them, so those of a context from Device.MakeContext or
// cu.NewContext are refused. Make the ones that an engine will use inside Context.Do, or make
// Device.RetainPrimaryCtx the program's context. Data that must stay in another context crosses
// with cu.MemcpyPeer.
package cu

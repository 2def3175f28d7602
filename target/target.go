// Package target holds the one value that carries every compile setting.
//
// A [Target] has a text form, which the command's --target flag takes and engine files hold: a
// device and then options, as in "cuda -precision=fp16 -workspace=1G".
//
// Environment variables override a Target when an engine is built or loaded: TRIDENT_DEVICE, and
// for each option but -io its name in capitals, such as TRIDENT_PRECISION. An engine's report says
// where each setting came from.
package target

// A Device says where a model runs.
type Device string

// The devices. The empty Device means Auto.
const (
	Auto Device = "auto" // the GPU if there is one, and otherwise the CPU
	CPU  Device = "cpu"
	CUDA Device = "cuda" // an error where there is no GPU
)

// A Precision says how float32 matrix products, convolutions and attention are computed.
type Precision string

// The precisions. The empty Precision means FP32.
const (
	FP32 Precision = "fp32" // as accurate as float32 arithmetic
	TF32 Precision = "tf32" // operands rounded to 11 bits on a GPU; FP32 on the CPU
	FP16 Precision = "fp16"
	BF16 Precision = "bf16"
	INT8 Precision = "int8" // layers with weights, as Target.Calibration scales them; FP16 for the rest
	FP8  Precision = "fp8"  // like INT8, in floats of 8 bits (E4M3); for GPUs from sm_89 on
)

// A WeightType says what the weights of matrix products are rounded to.
type WeightType string

// The weight types. The empty WeightType leaves the weights as the model has them.
const (
	WeightsINT4 WeightType = "int4"
	WeightsINT8 WeightType = "int8"
)

// A Tactic is a family of GPU kernels for matrix products and convolutions.
type Tactic string

// The tactics. The empty Tactic leaves the choice to fixed rules.
const (
	WGMMA    Tactic = "wgmma"    // Trident's kernels for Hopper
	MMA      Tactic = "mma"      // Trident's kernels for any GPU from sm_80 on
	CuBLASLt Tactic = "cublaslt" // NVIDIA's library, for matrix products
)

// A Target holds every setting that affects a build. The zero Target is the default.
type Target struct {
	Device    Device
	Precision Precision
	// IO, if FP16 or BF16, is the type of the inputs and outputs that the model has as float32.
	IO Precision
	// Calibration is the path of the calibration cache that INT8 and FP8 take their ranges from.
	// Without it or CalibrationCalls, such a build is an error.
	Calibration string
	// CalibrationCalls makes such an engine calibrate itself: it serves that many calls in FP16,
	// and the rest in 8 bits. It then writes Calibration, unless that file was there to be used.
	CalibrationCalls int
	// Weights rounds the float weights of matrix products, in blocks that share a scale. It needs no
	// calibration. Pinned layers keep their weights.
	Weights WeightType
	// WeightBlock is the length of those blocks: 32, which 0 stands for, 64, 128 or 256.
	WeightBlock int
	// RoundActivations lets a device round the inputs of those products to 8 bits, where that is faster.
	RoundActivations bool
	// Pin keeps layers at a higher precision. It lists NAME:fp32 or NAME:fp16 between commas,
	// and a * in a name stands for any text. NAME:fp8 takes in a layer that FP8 would leave in FP16.
	Pin string
	// Seed decides what a model's random operators draw. With one seed and one input, every call
	// gives the same result.
	Seed uint64

	// GPU is the ordinal of the CUDA device.
	GPU int
	// Threads is the number of CPU threads, or 0 to follow GOMAXPROCS. Results do not depend on it.
	Threads int
	// Tactic is used wherever it applies, in place of the default choice.
	Tactic Tactic
	// Tune times the candidate GPU kernels during the build, and keeps the fastest.
	Tune bool
	// Workspace limits the bytes of GPU memory that a library's kernel may use as scratch space.
	// With 0, the back end chooses.
	Workspace int64
	// Specialize makes jit compile an engine for each shape that it meets, where it would otherwise
	// make the axes that change dynamic. Marked axes stay dynamic.
	Specialize bool

	// Fallback, if CPU, takes whatever a GPU cannot run. Its text form is the list "cuda, cpu".
	// Without it, only sorting and non-maximum suppression leave the GPU unasked.
	Fallback Device
	// ForceFallback lists, between commas, operators to run on the CPU although the GPU has them.
	ForceFallback string
	// MinBlockSize sends to the CPU a stretch of the GPU's work that has fewer ops.
	MinBlockSize int
	// RemoveNoMACSubgraphs sends to the CPU a stretch that has no matmul, convolution or attention.
	RemoveNoMACSubgraphs bool
	// RequireFullCompilation makes it an error for anything to leave the GPU.
	RequireFullCompilation bool
}

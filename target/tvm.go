package target

// tvmDevices holds TVM's names for the devices.
var tvmDevices = map[string]Device{"tensorrt": CUDA, "llvm": CPU}

// tvmKeys holds the options of TVM's TensorRT target. They are read, and never printed.
var tvmKeys = []key{
	size("max_workspace_size", func(t *Target) *int64 { return &t.Workspace }),
	tvmFlag("use_fp16", func(t *Target, on bool) {
		if t.Precision != INT8 && t.Precision != FP8 { // which have FP16 for the rest already
			switchPrecision(t, FP16, on)
		}
	}),
	tvmFlag("use_uint8", func(t *Target, on bool) { switchPrecision(t, INT8, on) }),
	tvmFlag("use_int8", func(t *Target, on bool) { switchPrecision(t, INT8, on) }),
	// The batch is always an axis like any other, which serves all that an implicit one does.
	tvmFlag("use_implicit_batch", ignore),
	tvmFlag("implicit_batch_mode", ignore),
}

func tvmFlag(name string, apply func(t *Target, on bool)) key {
	return key{name: name, set: func(t *Target, value string) error {
		on, err := parseFlag(value)
		apply(t, on)
		return err
	}}
}

func ignore(*Target, bool) {}

func switchPrecision(t *Target, p Precision, on bool) {
	if on {
		t.Precision = p
	} else if t.Precision == p {
		t.Precision = FP32
	}
}

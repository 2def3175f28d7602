package target

// tvmDevices holds TVM's names for the devices.
var tvmDevices = map[string]Device{"tensorrt": CUDA, "llvm": CPU}

// tvmKeys holds the options of TVM's TensorRT target. They are read, and never printed.
var tvmKeys = []key{
	size("max_workspace_size", func(t *Target) *int64 { return &t.Workspace }),
	tvmFlag("use_fp16", func(t *Target, on bool) error {
		if on {
			t.Precision = FP16
		} else if t.Precision == FP16 {
			t.Precision = FP32
		}
		return nil
	}),
	tvmFlag("use_uint8", refuseInt8),
	tvmFlag("use_int8", refuseInt8),
	// The batch is always an axis like any other, which serves all that an implicit one does.
	tvmFlag("use_implicit_batch", ignore),
	tvmFlag("implicit_batch_mode", ignore),
}

func tvmFlag(name string, apply func(t *Target, on bool) error) key {
	return key{name: name, set: func(t *Target, value string) error {
		on, err := parseFlag(value)
		if err != nil {
			return err
		}
		return apply(t, on)
	}}
}

func ignore(*Target, bool) error { return nil }

func refuseInt8(_ *Target, on bool) error {
	if on {
		return errInt8
	}
	return nil
}

package nn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/tensor"
)

// A Safetensors is an open checkpoint, for a model that picks its weights by name.
type Safetensors struct{ stored checkpoint }

// OpenSafetensors takes the paths that [LoadSafetensors] does, and reads no tensor yet.
func OpenSafetensors(path string) (*Safetensors, error) {
	stored, err := openCheckpoint(path)
	if err != nil {
		stored.close()
		return nil, asFileError(path, err)
	}
	return &Safetensors{*stored}, nil
}

func asFileError(path string, err error) error {
	if _, explained := errors.AsType[*diag.FileError](err); err == nil || explained {
		return err
	}
	return &diag.FileError{Path: path, Problem: err.Error(), Err: err}
}

// Names returns the names of the tensors, sorted.
func (s *Safetensors) Names() []string {
	s = cmp.Or(s, &Safetensors{})
	return slices.Sorted(maps.Keys(s.stored.entries))
}

// Read returns a copy of one tensor, in the type that it is stored in.
func (s *Safetensors) Read(name string) (*tensor.Tensor, error) {
	s = cmp.Or(s, &Safetensors{})
	if _, present := s.stored.entries[name]; !present {
		return nil, fmt.Errorf("the checkpoint has no tensor %q", name)
	}
	return s.stored.read(name)
}

// Close closes the files. The tensors that were read stay valid.
func (s *Safetensors) Close() error {
	s = cmp.Or(s, &Safetensors{})
	s.stored.close()
	return nil
}

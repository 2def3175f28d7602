package store

import (
	"io"
	"maps"
	"slices"
)

// valuesManifest is the manifest of an entry of the disk cache.
type valuesManifest struct {
	Cache map[string]span `json:"cache"`
}

// EncodeValues writes the bytes of an entry of the disk cache.
func EncodeValues(out io.Writer, values map[string][]byte) error {
	var w blobWriter
	manifest := valuesManifest{w.addAll(values)}
	_, err := w.write(out, cacheFile, manifest)
	return err
}

// DecodeValues reads what EncodeValues wrote.
func DecodeValues(data []byte) (map[string][]byte, error) {
	var m valuesManifest
	blobs, err := unpack(data, cacheFile, &m)
	if err != nil {
		return nil, err
	}
	return blobs.all(m.Cache)
}

func (w *blobWriter) addAll(values map[string][]byte) map[string]span {
	spans := make(map[string]span, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		spans[key] = w.add(values[key])
	}
	return spans
}

func (r blobReader) all(spans map[string]span) (_ map[string][]byte, err error) {
	values := make(map[string][]byte, len(spans))
	for key, s := range spans {
		if values[key], err = r.at(s); err != nil {
			return nil, err
		}
	}
	return values, nil
}

package nn

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/lookalike"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

const indexSuffix = ".safetensors.index.json"

var shardName = regexp.MustCompile(`(?i)^(.*)-\d+-of-0*(\d+)\.safetensors$`)

// openCheckpoint reads the headers of a file, of the shards that an index lists, or of what a folder
// holds. Its result must be closed, even with an error.
func openCheckpoint(path string) (*checkpoint, error) {
	c := &checkpoint{entries: map[string]entry{}}
	if listing, err := os.ReadDir(path); err == nil {
		if path, err = checkpointIn(path, listing); err != nil {
			return c, err
		}
	}
	if parts := shardName.FindStringSubmatch(filepath.Base(path)); parts != nil && parts[2] != "1" {
		return c, &diag.FileError{Path: path, Problem: fmt.Sprintf("this is one of %s shards, and holds only some of the weights", parts[2]),
			Fix: fmt.Sprintf("load %s%s, with all the shards beside it", parts[1], indexSuffix)}
	}
	if !strings.EqualFold(filepath.Ext(path), ".json") {
		return c, c.add(path)
	}
	shards, err := readIndex(path)
	if err != nil {
		return c, err
	}
	for _, shard := range slices.Compact(slices.Sorted(maps.Values(shards))) {
		if !filepath.IsLocal(shard) {
			return c, fmt.Errorf("the shard %q is not inside the checkpoint's folder", shard)
		}
		if err := c.add(filepath.Join(filepath.Dir(path), shard)); err != nil {
			return c, fmt.Errorf("the shard %q: %w", shard, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		if _, present := c.entries[name]; !present {
			return c, fmt.Errorf("the index puts %q in %q, which lacks it", name, shards[name])
		}
	}
	return c, nil
}

// checkpointIn returns a folder's only index, or else its only safetensors file.
func checkpointIn(folder string, listing []os.DirEntry) (string, error) {
	for _, suffix := range []string{indexSuffix, ".safetensors"} {
		found := slices.DeleteFunc(slices.Clone(listing), func(e os.DirEntry) bool {
			return !strings.HasSuffix(strings.ToLower(e.Name()), suffix) || e.Name()[0] == '.'
		})
		if len(found) == 1 {
			return filepath.Join(folder, found[0].Name()), nil
		}
		if len(found) > 1 {
			return "", &diag.FileError{Path: folder, Problem: fmt.Sprintf("the folder holds %d files that end in %s", len(found), suffix),
				Fix: "give the path of one checkpoint's file, or of the index of its shards"}
		}
	}
	return "", errors.New("the folder holds no safetensors file")
}

// readIndex returns the shard that holds each weight.
func readIndex(path string) (map[string]string, error) {
	data, err := hostmemory.ReadFile(path)
	if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return nil, err
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(data, &index); err != nil || len(index.Shards) == 0 {
		return nil, errors.Join(errors.New("this is not the index of a sharded checkpoint: it has no weight_map"), err)
	}
	return index.Shards, nil
}

func (c *checkpoint) add(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	c.files = append(c.files, file)
	info, err := file.Stat()
	if err != nil {
		return err
	}
	more, err := readCheckpoint(file, info.Size())
	if err != nil {
		if other := lookalike.Refuse(path, file, lookalike.Safetensors, "save the weights with safetensors.torch.save_file"); other != nil {
			return other
		}
		return err
	}
	maps.Copy(c.entries, more.entries)
	return nil
}

func (c *checkpoint) close() {
	for _, file := range c.files {
		_ = file.Close() // it was only read
	}
}

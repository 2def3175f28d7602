// The tensor memory accelerator is several times slower to fill what lies outside a tensor than to load, and holds up
// other processors meanwhile. So an operand has a second map, for only the lines of its last tile. The rest of that tile holds anything.

struct Lines {
  const TensorMap* map;
  int count;
};

DEV Lines lines_from(const TensorMap* both, idx left, int per_tile, int halo = 0) {
  return {both + (left <= per_tile), left <= per_tile ? (int)left : per_tile + halo};
}

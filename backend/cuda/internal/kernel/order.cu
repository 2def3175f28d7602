// What sorting and searching share. An element becomes an unsigned key in the same order, with NaN
// as the largest and one zero. An Item is a key and a position, so no two are equal and every sort is stable.

#if KEY_BYTES <= 4
typedef u32 Key;
struct Item {
  u64 bits;
  static DEV Item of(Key key, u32 position) { return {(u64)key << 32 | position}; }
  DEV u32 position() const { return bits; }
  DEV u32 digit(int which) const { return bits >> 32 + 8 * which & 255; }
  DEV bool operator<(const Item& other) const { return bits < other.bits; }
  DEV Item from_lane(int distance) const { return {__shfl_xor_sync(~0u, bits, distance)}; }
};
#else
typedef u64 Key;
struct alignas(16) Item {
  u64 key, place;
  static DEV Item of(Key key, u32 position) { return {key, position}; }
  DEV u32 position() const { return place; }
  DEV u32 digit(int which) const { return key >> 8 * which & 255; }
  DEV bool operator<(const Item& other) const { return key < other.key || key == other.key && place < other.place; }
  DEV Item from_lane(int distance) const { return {__shfl_xor_sync(~0u, key, distance), __shfl_xor_sync(~0u, place, distance)}; }
};
#endif

constexpr Key TOP_BIT = (Key)1 << (8 * sizeof(Key) - 1);
template <class Float> DEV Key key_of_float(Float x, Key bits) { return x != x ? ~(Key)0 : x < 0 ? ~bits : bits | TOP_BIT; }
DEV Key key_of(f32 x) { return key_of_float(x, __float_as_uint(x)); }
DEV Key key_of(f64 x) { return key_of_float(x, op_Bitcast<u64>(x)); }
template <class Integer> DEV Key key_of(Integer x) { return (Integer)-1 < 0 && sizeof x <= sizeof(Key) ? (Key)x ^ TOP_BIT : (Key)x; }

DEV Item worst() { return Item::of(~(Key)0, ~0u); }
DEV Item better(Item x, Item y) { return y < x ? y : x; }

#ifdef INPUT
DEV Item item_at(const Args& a, idx row, idx position) {
  const bool exists = row < ROWS && position < LENGTH;
  const Key key = key_of(widen(INPUT[exists ? row * LENGTH + position : 0]));
  return exists ? Item::of(DESCENDING ? ~key : key, position) : worst();
}
#endif

// Returns how many of the first count things are before, which must be true of a prefix of them.
template <class Before> DEV idx count_before(idx count, Before before) {
  idx first = 0;
  for (; count > 1; count -= count / 2) first += before(first + count / 2 - 1) ? count / 2 : 0;
  return first + (count == 1 && before(first));
}

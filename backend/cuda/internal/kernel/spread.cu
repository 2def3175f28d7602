// The start of a kernel that may be spread, as spread.go describes. It returns whether the block only held its place.
DEV bool holds_place(bool has_work) {
  if (const u32 bytes = dynamic_shared_bytes(); bytes == LESSER_HALF || bytes == GREATER_HALF) asm volatile("griddepcontrol.launch_dependents;");
  if (has_work) return false;
  constexpr int PLACING = 3200;  // cycles in which a kernel that could not start early has taken its places
  await_predecessor();
  for (const i64 start = clock64(); clock64() - start < PLACING;) __nanosleep(100);
  return true;
}

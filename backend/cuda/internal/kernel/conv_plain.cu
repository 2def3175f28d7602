// A convolution as its definition has it, over an image [n, z, y, x, channels].

DEV f32 multiply_add(f32 x, f32 y, f32 sum) { return fmaf(x, y, sum); }
DEV i32 multiply_add(i32 x, i32 y, i32 sum) { return x * y + sum; }

#ifndef SMALL_WINDOW
#define SMALL_WINDOW 0
#endif
// A small window is unrolled, so that the loads of all its rows can be in flight together.
#if SMALL_WINDOW
#define EACH_ROW UNROLL
#else
#define EACH_ROW NO_UNROLL
#endif

// Calls visit with each row of the image that a row of results reads, whether it exists, and the weights of its first tap.
template <class Visit> DEV void each_row_of_taps(const Args& a, idx out_row, idx column, Visit visit) {
  const idx plane = (uidx)out_row / (uidx)PLAIN_OUT_Y, image = (uidx)plane / (uidx)PLAIN_OUT_Z;
  const idx top = (out_row - plane * PLAIN_OUT_Y) * PLAIN_STRIDE_Y - PLAIN_PAD_Y, front = (plane - image * PLAIN_OUT_Z) * PLAIN_STRIDE_Z - PLAIN_PAD_Z;
  EACH_ROW for (int tap_z = 0; tap_z < PLAIN_TAPS_Z; tap_z++) {
    EACH_ROW for (int tap_y = 0; tap_y < PLAIN_TAPS_Y; tap_y++) {
      const idx z = front + tap_z * PLAIN_DILATION_Z, y = top + tap_y * PLAIN_DILATION_Y;
      if (const bool exists = (uidx)z < (uidx)SIZE_Z && (uidx)y < (uidx)SIZE_Y; exists || SMALL_WINDOW)
        visit(IMAGE + ((image * SIZE_Z + z) * SIZE_Y + y) * SIZE_X * CHANNELS, exists, WEIGHTS + (tap_z * PLAIN_TAPS_Y + tap_y) * PLAIN_TAPS_X * GROUP_IN * ALL_OUT + column);
    }
  }
}

// Returns one run of results, term by term.
DEV Pack<Sum, V> convolve_plainly(const Args& a, idx pixel, idx column) {
  Pack<Sum, V> sums = {};
  each_row_of_taps(a, pixel / PLAIN_OUT_X, column, [&](const T* row, bool, const Sum* weights) {
    NO_UNROLL for (int k = 0; k < PLAIN_TAPS_X * GROUP_IN; k++) {
      const idx x = pixel % PLAIN_OUT_X * PLAIN_STRIDE_X - PLAIN_PAD_X + k / GROUP_IN * PLAIN_DILATION_X;
      UNROLL for (int j = 0; j < V; j++)
        if ((uidx)x < (uidx)SIZE_X && column + j < ALL_OUT)
          sums.at[j] = multiply_add((Sum)widen(row[x * CHANNELS + (column + j) / GROUP_OUT * GROUP_IN + k % GROUP_IN]), weights[k * ALL_OUT + j], sums.at[j]);
    }
  });
  return sums;
}

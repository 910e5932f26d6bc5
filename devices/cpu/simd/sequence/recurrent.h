#pragma once

#include <cstdint>

namespace sporeling::cpu {

/// One sample of an LSTM step. The gates' terms hold four runs of `size` elements.
template <class T>
struct LstmRow {
  int64_t size;
  const T* from_x;
  const T* from_h;
  const T* c;
};

template <class T>
struct RecurrentLoops {
  void (*lstm)(const LstmRow<T>& row, T* next_h, T* next_c);
  void (*lstm_gradient)(const LstmRow<T>& row, const T* of_next_h, const T* of_next_c, T* of_gates,
                        T* of_c);
};

}  // namespace sporeling::cpu

#include "sporeling/devices/cpu/simd/recurrent.h"

#include "sporeling/devices/cpu/simd/math.h"

namespace sporeling::cpu {
namespace {

/// The values inside a step, for one vector of cells.
template <class T>
struct Cells {
  Cells(const LstmRow<T>& row, int64_t i, int64_t lanes) {
    const auto gate = [&](int64_t k) {
      const int64_t at = (k * row.size) + i;
      return load(row.from_x + at, lanes) + load(row.from_h + at, lanes);
    };
    admit = math::sigmoid(gate(0));
    forget = math::sigmoid(gate(1));
    fresh = math::tanh(gate(2));
    emit = math::sigmoid(gate(3));
    c = load(row.c + i, lanes);
    next_c = (forget * c) + (admit * fresh);
    squashed = math::tanh(next_c);
  }

  Vector<T> admit, forget, fresh, emit, c, next_c, squashed;
};

template <class T>
[[gnu::flatten]] void lstm(const LstmRow<T>& row, T* next_h, T* next_c) {
  for (int64_t i = 0; i < row.size; i += kLanes<T>) {
    const int64_t lanes = std::min(row.size - i, kLanes<T>);
    const Cells<T> v(row, i, lanes);
    store(next_h + i, v.emit * v.squashed, lanes);
    store(next_c + i, v.next_c, lanes);
  }
}

template <class T>
[[gnu::flatten]] void lstm_gradient(const LstmRow<T>& row, const T* of_next_h, const T* of_next_c,
                                    T* of_gates, T* of_c) {
  const Vector<T> one(1);
  for (int64_t i = 0; i < row.size; i += kLanes<T>) {
    const int64_t lanes = std::min(row.size - i, kLanes<T>);
    const Cells<T> v(row, i, lanes);
    const Vector<T> of_output = load(of_next_h + i, lanes) * v.emit;
    const Vector<T> g =
        load(of_next_c + i, lanes) + (of_output * (one - (v.squashed * v.squashed)));
    store(of_gates + i, g * v.fresh * v.admit * (one - v.admit), lanes);
    store(of_gates + row.size + i, g * v.c * v.forget * (one - v.forget), lanes);
    store(of_gates + (2 * row.size) + i, g * v.admit * (one - (v.fresh * v.fresh)), lanes);
    store(of_gates + (3 * row.size) + i, of_output * v.squashed * (one - v.emit), lanes);
    store(of_c + i, g * v.forget, lanes);
  }
}

template <class T>
constexpr RecurrentLoops<T> kLoops = {lstm<T>, lstm_gradient<T>};

}  // namespace

template <>
const RecurrentLoops<float>& loops_for<RecurrentLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const RecurrentLoops<double>& loops_for<RecurrentLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

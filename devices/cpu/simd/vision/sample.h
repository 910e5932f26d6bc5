#pragma once

#include <array>
#include <cstdint>

namespace sporeling::cpu {

/// Some points of one image, and their values in some channels.
template <class T>
struct Points {
  struct Axis {
    const T* positions;
    int64_t length;
    int64_t stride;
  };
  std::array<Axis, 3> axes;
  int64_t rank;
  bool nearest;
  int64_t slopes;
  int64_t count;
  int64_t channels;
  T* image;
  int64_t image_step;
  T* values;
  int64_t values_step;
};

template <class T>
struct SampleLoops {
  void (*read)(const Points<T>& points);
  /// Adds the values to the image.
  void (*spread)(const Points<T>& points);
};

}  // namespace sporeling::cpu

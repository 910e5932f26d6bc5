#include "sporeling/core/generator.h"

#include <random>

namespace sporeling {

Generator& default_generator() {
  static Generator generator(std::random_device{}());
  return generator;
}

}  // namespace sporeling

#pragma once

// The ops that nearly every gradient rule and composition is written with. An edit to one of these
// headers rebuilds most of ops/, so no other family belongs here.
#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/compare.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/view.h"

"""The double of HCCL refuses what the library would, as seen by a caller of its C functions."""

import ctypes
import os
from ctypes import byref, c_uint64, c_void_p
from pathlib import Path

from ascend.double import controls, python
from parallel.launching import assert_passed, launch, on_doubles, rank_table

INT32, FLOAT32, INT64, UINT8, FLOAT64, BFLOAT16 = 2, 4, 5, 7, 10, 11
SUM, PRODUCT, MAX = range(3)


def library(name):
    return ctypes.CDLL(f"{os.environ['ASCEND_HOME_PATH']}/lib64/lib{name}.so")


def made(function, *arguments):
    handle = c_void_p()
    assert function(byref(handle), *arguments) == 0
    return handle


def open_card(index=0):
    acl = library("ascendcl")
    assert acl.aclInit(None) == acl.aclrtSetDevice(index) == 0
    blocks = [made(acl.aclrtMallocAlign32, c_uint64(96), 0) for _ in range(2)]
    return acl, library("hccl"), made(acl.aclrtCreateStream), *blocks


def violation(code):
    controls().aclDoubleTakeViolation.restype = ctypes.c_char_p
    assert code != 0
    return controls().aclDoubleTakeViolation().decode()


def test_bad_calls_are_refused():
    call = "from parallel.test_hccl_double import *; check_bad_calls()"
    done = python("-c", call, ACL_DOUBLE_ON_VIOLATION="record")
    assert done.returncode == 0, done.stderr


def check_bad_calls():
    acl, hccl, stream, a, b = open_card()
    root, group = ctypes.create_string_buffer(4108), c_void_p()
    assert "not from HcclGetRootInfo" in violation(
        hccl.HcclCommInitRootInfo(1, root, 0, byref(group))
    )
    assert hccl.HcclGetRootInfo(root) == hccl.HcclCommInitRootInfo(1, root, 0, byref(group)) == 0

    def reduce(sent=a, received=b, count=4, dtype=FLOAT32, op=SUM):
        return hccl.HcclAllReduce(sent, received, c_uint64(count), dtype, op, group, stream)

    for changes, complaint in [
        *(({"dtype": dtype}, "this type") for dtype in (INT64, UINT8, FLOAT64)),
        ({"dtype": BFLOAT16, "op": PRODUCT}, "this type"),
        ({"dtype": 12}, "unknown type"),
        ({"op": 4}, "unknown reduction"),
        ({"count": 0}, "count of 0"),
        ({"count": 1000}, "outside the allocation"),
        ({"received": a}, "overlap"),
        ({"sent": c_void_p(a.value + 2)}, "not aligned"),
        ({"sent": root}, "host pointer"),
    ]:
        assert complaint in violation(reduce(**changes))
    assert reduce() == 0
    assert "still uses" in violation(acl.aclrtFree(b))
    assert "still queued" in violation(hccl.HcclCommDestroy(group))
    assert acl.aclrtSynchronizeStream(stream) == acl.aclrtDestroyStream(stream) == 0
    assert "still has a stream" in violation(acl.aclrtResetDevice(0))
    assert hccl.HcclCommDestroy(group) == 0
    assert "was destroyed" in violation(reduce())


def test_a_rank_table_must_be_well_formed(tmp_path):
    call = f"check_tables({rank_table(tmp_path, 1)!r})"
    done = python("-c", f"from parallel.test_hccl_double import *; {call}")
    assert done.returncode == 0, done.stderr


def check_tables(table):
    hccl, path = open_card()[1], Path(table)
    good = path.read_text()
    for right, wrong in [
        ('"completed"', '"initializing"'),
        ('"server_count": "1"', '"server_count": "2"'),
        ('"rank_id": "0"', '"rank_id": 0'),
        ('"rank_id": "0"', '"rank_id": "1"'),
        ('"device_id": "0"', '"device_id": "1"'),
        ("", ""),
    ]:
        path.write_text(good.replace(right, wrong))
        code = hccl.HcclCommInitClusterInfo(bytes(path), 0, byref(c_void_p()))
        assert (code == 0) == (right == wrong), wrong


def check_two_ranks(table):
    rank = int(os.environ["PMI_RANK"])
    acl, hccl, stream, a, b = open_card(rank)
    assert hccl.HcclCommInitClusterInfo(table.encode(), rank, byref(group := c_void_p())) == 0
    # As floats, these bits are NaNs.
    highest = (ctypes.c_int32 * 4)(*[2**31 - 1] * 4)
    assert acl.aclrtMemcpy(a, c_uint64(16), highest, c_uint64(16), 1) == 0
    for count, dtype, op, complaint in [
        (1 + rank, FLOAT32, SUM, "another rank made the call"),
        (4, INT32, SUM, "overflows"),
        (4, FLOAT32, MAX, "NaN"),
    ]:
        assert hccl.HcclAllReduce(a, b, c_uint64(count), dtype, op, group, stream) == 0
        assert complaint in violation(acl.aclrtSynchronizeStream(stream))
    assert hccl.HcclCommDestroy(group) == 0
    print(f"rank {rank} passed")


def test_ranks_that_differ_and_undocumented_results_are_faults(tmp_path):
    (script := tmp_path / "ranks.py").write_text(
        f"from parallel.test_hccl_double import *\ncheck_two_ranks({rank_table(tmp_path, 2)!r})"
    )
    variables = on_doubles() | {"ACL_DOUBLE_ON_VIOLATION": "record"}
    assert_passed(launch(2, script, **variables), 2)

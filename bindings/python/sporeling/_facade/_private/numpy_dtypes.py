"""The dtypes that MindSpore adds to NumPy."""

from sporeling.common import dtype as mstype

bfloat16 = mstype.dtype_to_nptype(mstype.bfloat16)

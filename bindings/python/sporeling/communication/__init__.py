"""The processes of a job, and the groups in which they exchange tensors over MPI."""

from sporeling.communication import comm_func
from sporeling.communication.management import *

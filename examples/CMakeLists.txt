# The examples with C in them. One that needs a library this machine lacks leaves itself out.
corort_add_subdirectories()

"""The MS paper's preprocessing. Only `itk`, `registration` and `intensities` import SimpleITK."""

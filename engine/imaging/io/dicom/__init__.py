"""DICOM series, SEG and RTSTRUCT. Positions in this package are LPS, as in the files."""

"""Small files for the tests, written by the libraries that other programs use."""

import nibabel as nib
import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from engine.imaging.io.reading import one_source, read_mask, read_scan

AXIAL = (1, 0, 0, 0, 1, 0)
CORONAL = (1, 0, 0, 0, 0, -1)
OBLIQUE = (0.8, 0.6, 0, -0.36, 0.48, 0.8)
# The grid of `write_series` with its defaults: columns 0.5 mm apart, rows 0.8 mm, slices 2 mm.
SERIES_AFFINE = np.array([[-0.5, 0, 0, -10], [0, -0.8, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def noise(shape=(5, 6, 7), dtype=np.int16, seed=0):
    return np.random.default_rng(seed).integers(1, 1000, shape).astype(dtype)


def scan_at(path):
    return read_scan(one_source(path))


def mask_at(path, like=None, priority=()):
    return read_mask(one_source(path), like, priority)


def save_nifti(path, voxels, affine=SERIES_AFFINE):
    nib.Nifti1Image(voxels, affine, dtype=voxels.dtype).to_filename(path)
    return path


def save_dicom(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def edit_dicom(path, **values):
    """A value of None removes the attribute."""
    dataset = pydicom.dcmread(path)
    for keyword, value in values.items():
        dataset.pop(keyword) if value is None else setattr(dataset, keyword, value)
    dataset.save_as(path)


def ct_image(pixels, series=1, number=1, **values):
    dataset = item(
        SpecificCharacterSet="ISO_IR 100",
        SOPClassUID=uid.CTImageStorage,
        SOPInstanceUID=f"1.2.3.{series}.{number}",
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID=f"1.2.3.{series}",
        FrameOfReferenceUID="1.2.4",
        Modality="CT",
        ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
        PatientName="Müller^Erika",
        PatientID="P-4711",
        PatientBirthDate="19640812",
        PatientSex="F",
        StudyDate="20200102",
        StudyTime="101500",
        StudyID="7",
        AccessionNumber="A1",
        SeriesNumber=series,
        InstanceNumber=number,
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=pixels.shape[-2],
        Columns=pixels.shape[-1],
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
    )
    dataset.add_new("PixelData", "OW", pixels.tobytes())
    dataset.update(values)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def slice_positions(depths_mm, cosines=AXIAL, lean=(0, 0, 0)):
    direction = np.cross(cosines[:3], cosines[3:]) + lean
    return [np.add((10, 20, 30), depth * direction).round(4).tolist() for depth in depths_mm]


def write_series(folder, pixels, depths_mm=None, cosines=AXIAL, lean=(0, 0, 0), series=1, **values):
    """`pixels` is indexed [slice, row, column]. The names have no extension and are in no useful order."""
    depths_mm = 2.0 * np.arange(len(pixels)) if depths_mm is None else depths_mm
    files = []
    for number, position in enumerate(slice_positions(depths_mm, cosines, lean), 1):
        placement = {
            "ImagePositionPatient": position,
            "ImageOrientationPatient": list(cosines),
            "PixelSpacing": [0.8, 0.5],
            "SliceThickness": 2,
        }
        dataset = ct_image(pixels[number - 1], series, number, **placement | values)
        files.append(save_dicom(dataset, folder / f"IM{series}_{number * 37 % 1009}"))
    return files


def write_enhanced(path, pixels, depths_mm, time_points=None, slopes=None):
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=position)],
            FrameContentSequence=[item(TemporalPositionIndex=time_points[n] if time_points else 1)],
            PixelValueTransformationSequence=[
                item(RescaleSlope=slopes[n] if slopes else 1, RescaleIntercept=0)
            ],
        )
        for n, position in enumerate(slice_positions(depths_mm))
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=list(AXIAL))],
        PixelMeasuresSequence=[item(PixelSpacing=[0.8, 0.5], SliceThickness=2)],
    )
    dataset = ct_image(
        pixels,
        SOPClassUID=uid.EnhancedCTImageStorage,
        NumberOfFrames=len(pixels),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )
    return save_dicom(dataset, path)


def write_rtstruct(path, contours_by_name, kind="CLOSED_PLANAR"):
    """A contour is a list of LPS points, or the bytes to store."""
    dataset = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID="1.2.5",
        Modality="RTSTRUCT",
        StructureSetROISequence=[],
        ROIContourSequence=[],
    )
    for number, (name, contours) in enumerate(contours_by_name.items(), 1):
        dataset.StructureSetROISequence.append(item(ROINumber=number, ROIName=name))
        drawn = item(ReferencedROINumber=number, ROIDisplayColor=[255, 128, 0], ContourSequence=[])
        for points in contours:
            contour = item(ContourGeometricType=kind)
            text = points if isinstance(points, bytes) else "\\".join(map(str, np.ravel(points))).encode()
            contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
            drawn.ContourSequence.append(contour)
        dataset.ROIContourSequence.append(drawn)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return save_dicom(dataset, path)

"""OpenCV's Stitcher on thermal frames. Usage: peer_stitcher.py FRAME…. Prints how many it joined."""

import sys

import cv2
import rasterio


def picture(path):
    with rasterio.open(path) as file:
        levels = cv2.normalize(file.read(1), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.cvtColor(cv2.equalizeHist(levels), cv2.COLOR_GRAY2BGR)


if __name__ == "__main__":
    stitcher = cv2.Stitcher.create(cv2.Stitcher_SCANS)
    status, _ = stitcher.stitch([picture(path) for path in sys.argv[1:]])
    print(0 if status else len(stitcher.component()))

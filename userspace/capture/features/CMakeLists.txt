skewless_module(features SUBFOLDERS USES base process recording)

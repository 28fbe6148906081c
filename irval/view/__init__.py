"""The page of `irval view`.

`timelines` sorts a log's dumps into shaders, `details` works out their diffs and graphs, `data` turns all that into
JSON with the help of `packing`, and `page` joins it with the files in `assets/`. Python decides every fact; the script
only lays them out.
"""

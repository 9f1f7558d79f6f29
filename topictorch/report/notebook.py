from topictorch.report.html import Frame as Frame  # MOVED: use report.html.Frame

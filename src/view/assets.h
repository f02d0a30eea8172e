/* The page, which scripts/embed-viewer makes of viewer/. Each ends with a zero byte. */
#pragma once

extern const unsigned char page_html[], page_script[], page_style[];

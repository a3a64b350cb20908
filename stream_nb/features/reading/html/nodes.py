"""The table of nodes that the HTML kernels pass along, and what they know about names."""

from stream_nb.features.scanning import vocabulary

# The columns. A start tag's attributes are the rows between its own and its STOP.
KIND, FLAGS, KEY, START, STOP, PARENT, OUTER, COLOR, BACKGROUND, SIZE, STATE, LINK = range(12)
COLUMNS = 12
NAME_START = PARENT
"""Of an attribute, which has no other use for that column."""

# The kinds. Row 0 is the document, an ELEMENT. A NAME is one class, or the id.
ELEMENT, END_TAG, TEXT, ATTRIBUTE, NAME, SHEET, IGNORED = range(7)

# The flags of a tag.
(
    BLOCK,
    VOID,
    RAW_TEXT,
    UNSHOWN,
    FORMATTING,
    PARAGRAPH,
    LIST,
    ITEM,
    TABLE,
    SECTION,
    ROW,
    CELL,
    ANCHOR,
    IMAGE,
    FONT,
    STYLE,
    FRAME,
    FOREIGN,
    HEADING,
    NEEDS_OPEN,
) = (1 << bit for bit in range(20))

TAGS = vocabulary(
    {
        "address article aside blockquote body br caption center dd details dialog dir div dl dt "
        "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main marquee "
        "menu nav ol p pre section summary table tbody td tfoot th thead tr ul xmp "
        "option textarea": BLOCK,
        "area base basefont bgsound br col embed frame head hr image img input link meta param "
        "source track wbr": VOID,
        "iframe noembed noframes script style textarea title xmp": RAW_TEXT,
        "audio datalist desc iframe metadata noembed noframes rp script style template title "
        "video": UNSHOWN,
        "a b big code em font i nobr s small strike strong tt u": FORMATTING,
        "p": PARAGRAPH,
        "dir dl menu ol select ul": LIST,
        "dd dt li option": ITEM,
        "table": TABLE,
        "tbody tfoot thead": SECTION,
        "tr": ROW,
        "caption td th": CELL,
        "a area form": ANCHOR,
        "image img": IMAGE,
        "font": FONT,
        "style": STYLE,
        "body html": FRAME,
        "math svg": FOREIGN,
        "h1 h2 h3 h4 h5 h6": HEADING,
        "dialog": NEEDS_OPEN,
    }
)

# The flags of an attribute say what it is for.
(
    CSS,
    CLASSES,
    ID,
    TARGET,
    SOURCE,
    HIDDEN,
    OPEN,
    INK,
    BODY_INK,
    PAPER,
    WALLPAPER,
    FONT_SIZE,
    EXTENT,
    MEDIA,
) = range(1, 15)

ATTRIBUTES = vocabulary(
    {
        "style": CSS,
        "class": CLASSES,
        "id": ID,
        "href action": TARGET,
        "src": SOURCE,
        "hidden": HIDDEN,
        "open": OPEN,
        "color": INK,
        "text": BODY_INK,
        "bgcolor": PAPER,
        "background": WALLPAPER,
        "size": FONT_SIZE,
        "width height": EXTENT,
        "media": MEDIA,
    }
)

# The bits of an element's STATE.
UNDISPLAYED, OUT_OF_SIGHT, INVISIBLE, BREAKS, IN_TABLE, SPECK = (1 << bit for bit in range(6))

# A colour is RGB with OPAQUE, or one of the others.
OPAQUE, TRANSPARENT, UNKNOWN_COLOR = 1 << 24, 1 << 25, 1 << 26

PIXEL = 16
"""Lengths are whole sixteenths of a pixel."""

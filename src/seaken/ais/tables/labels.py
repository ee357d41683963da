"""Navigational statuses and ship types in Chinese and Korean, besides numbers and English."""

import re

from seaken.ais.codes import parse_ship_type, parse_status

_STATUS_PATTERNS = {
    "帆|범주|범선": 8,
    "锚|錨|묘박|정박|투묘": 1,
    "失控|조종 ?불능": 2,
    "吃水|흘수": 4,
    "受限|限制|조종 ?제한|성능 ?제한": 3,
    "系泊|繫泊|靠泊|계류|접안": 5,
    "搁浅|擱淺|좌초": 6,
    "捕|어로|조업": 7,
    "在航|航行中|机动|機動|항해|항행": 0,
    "未定义|未定義|미정": 15,
}
_SHIP_TYPE_PATTERNS = {
    "油|液货|液貨|유조|탱커": 80,
    "客|여객": 60,
    "货|貨|集装箱|화물|컨테이너": 70,
    "渔|漁|捕|어선": 30,
    "拖轮|拖輪|拖船|예선|예인선": 52,
    "拖": 31,
    "疏浚|挖泥|준설": 33,
    "军|軍|군함": 35,
    "帆|범선": 36,
    "游艇|遊艇|娱乐|요트|레저": 37,
    "高速|고속": 40,
    "引航|领港|領港|도선": 50,
    "搜救|구조": 51,
    "执法|執法": 55,
    "其他|其它|기타": 90,
}
_US_TYPES = dict.fromkeys(range(1001, 1026), 90) | {
    1001: 30, 1002: 30, 1003: 70, 1004: 70, 1012: 60, 1013: 60, 1014: 60, 1015: 60, 1016: 70,
    1017: 80, 1019: 37, 1021: 35, 1023: 52, 1024: 80, 1025: 52,
}  # fmt: skip
"""The US Coast Guard's vessel services, in NOAA's files of 2015 to 2017, as AIS ship types."""


def parse_status_label(label: str) -> int | None:
    code = parse_status(label)
    return _match_label(label, _STATUS_PATTERNS) if code is None else code


def parse_ship_type_label(label: str) -> int | None:
    code = parse_ship_type(label) or _match_label(label, _SHIP_TYPE_PATTERNS) or 0
    return code if 0 < code < 256 else _US_TYPES.get(code)


def _match_label(label: str, patterns: dict[str, int]) -> int | None:
    return next((code for pattern, code in patterns.items() if re.search(pattern, label)), None)

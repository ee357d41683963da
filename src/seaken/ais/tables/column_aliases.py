"""Column name aliases and unit suffixes of each field.

Aliases are lowercase, without spaces or punctuation, in order of precedence.
"""

import math

RAW_DEGREES = 1 / 600_000
"""The unit of positions in AIS messages."""

ALIASES = {
    "time": "timestampexternal tagblocktimestamp "
    "basedatetime dtpos tspos positiontimestamp positiontime "
    "positionupdatedat movementdatetime msgtime messagetime datetime timeutc timestamp tstamp "
    "time datetimestamp reporttime aistime eventtime recordtime "
    "recordedat rxuxtime rxtime receivedat receivetime "
    "receivedtime received lastpositionupdate lastposition lastseen epoch unixtime unix ts dt t "
    "utc unixtimestamp epochtime",
    "millisecond": "millisecond milliseconds",
    "date": "date day",
    "mmsi": "mmsi sourcemmsi mmsinumber mmsino mmsiid vesselmmsi shipmmsi ssvid userid",
    "vessel_id": "vesselid shipid craftid boatid vesselidentifier hashedmmsi mmsihash anonmmsi "
    "anonymizedmmsi anonymisedmmsi vesselhash trajectoryid trajid trackid tripid voyageid segid",
    "lat": "lat latitude shiplat vessellat poslat positionlat positionlatitude y",
    "lon": "lon longitude long lng shiplon vessellon poslon positionlon positionlongitude x",
    "north_south": "latdir lathemisphere northsouth ns",
    "east_west": "londir lonhemisphere eastwest ew",
    "geometry": "geometry geom thegeom wkbgeometry wkt wkb point position location shape",
    "sog": "sog speedoverground speedovergroundsog speed groundspeed vesselspeed shipspeed spd "
    "velocity",
    "cog": "cog courseoverground course",
    "heading": "heading trueheading hdg hdt",
    "status": "navstatuscode navigationalstatuscode navigationalstatus navigationstatus navstatus "
    "navstat movestatus status",
    "message_type": "messagetype msgtype aismessagetype aismsgtype messagenr",
    "transceiver": "transceiver transceiverclass transponderclass typeofmobile aisclass mobiletype "
    "class",
    "repeated": "repeated repeatindicator repeat",
    "own_ship": "ownship",
    "station": "station stationid stationname receiver receiverid sourcestation tagblockstation",
    "signal_dbm": "signaldbm signalpower signalstrength rssi dbm",
    "slot_timeout": "slottimeout",
    "slot_offset": "slotoffset",
    "name": "vesselname shipname name",
    "aton_name": "atonname",
    "imo": "imo imonumber imono imonr lrimoshipno",
    "call_sign": "callsign",
    "ship_type": "shiptypecode vesseltypecode shipandcargotype typeofshipandcargo typeandcargo "
    "shiptype vesseltype aistype vesselclass",
    "type": "type",  # the ship's or the message's, as its values show
    "length_m": "length shiplength vessellength loa",
    "width_m": "width beam breadth shipwidth vesselwidth",
    "draught_m": "draught draft maximumstaticdraught maxdraught",
    "to_bow": "tobow dimensiontobow dimbow dima dimensiona sizea a",
    "to_stern": "tostern dimensiontostern dimstern dimb dimensionb sizeb b",
    "to_port": "toport dimensiontoport dimport dimc dimensionc sizec c",
    "to_starboard": "tostarboard dimensiontostarboard dimstarboard dimd dimensiond sized d",
    "destination": "destination dest",
    "eta": "eta",
    "eta_month": "etamonth",
    "eta_day": "etaday",
    "eta_hour": "etahour",
    "eta_minute": "etaminute",
}
_CHINESE_AND_KOREAN_ALIASES = {
    "time": "unix时间戳 时间戳 utc时间 时间 時間 北京时间 日期时间 定位时间 报告时间 "
    "上报时间 更新时间 接收时间 记录时间 일시 수신시각 수신시간 수신일시 보고시각 시각 시간",
    "date": "日期 날짜 일자",
    "mmsi": "mmsi号 mmsi码 船舶mmsi 九位码 水上移动通信业务标识码 해상이동업무식별번호 mmsi번호",
    "vessel_id": "船舶id 渔船id 船舶编号 선박id 선박번호 선박식별번호",
    "lat": "纬度 緯度 위도",
    "lon": "经度 經度 경도",
    "sog": "对地航速 對地航速 航速 船速 速度 대지속력 대지속도 속력 속도 선속",
    "cog": "对地航向 對地航向 航迹向 航向 方向 대지침로 침로",
    "heading": "船首向 船艏向 船首方向 艏向 首向 선수방위 선수방향 선수각 헤딩",
    "status": "航行状态 航行狀態 导航状态 船舶状态 状态 항해상태 운항상태 항행상태",
    "message_type": "消息类型 报文类型 메시지타입",
    "name": "船名 船舶名称 英文船名 선박명 선명",
    "imo": "imo号 imo编号 imo번호",
    "call_sign": "呼号 呼號 호출부호",
    "ship_type": "船舶类型 船舶類型 船舶种类 船型 선종 선박종류 선박유형",
    "length_m": "船长 船長 长度 선박길이 길이 전장",
    "width_m": "船宽 船寬 宽度 선폭 너비 폭",
    "draught_m": "吃水 吃水深度 흘수",
    "destination": "目的地 目的港 목적지",
    "eta": "预到时间 预计到达时间 도착예정시간",
}
ALIASES |= {name: f"{ALIASES[name]} {more}" for name, more in _CHINESE_AND_KOREAN_ALIASES.items()}

PREFIXES = (
    "position pos lastposition lastknownposition last vessel ship ais static voyage navigation"
)
"""Words that may precede any alias, as in `position_speed`."""

_TENTHS = "x10 tenths 10ths 10th"
_SPEED = {
    "kn kt kts knot knots 节 節 노트": 1.0,
    f"{_TENTHS} knx10 ktx10 ktsx10 knotsx10 01kn 01kt 01knot 01knots 110knot 110knots dkn "
    "deciknots tenthknots tenthsknot tenthsknots tenthskn tenthsofknot tenthsofknots "
    "tenthsofaknot knotstenths kntenths": 0.1,
    "kmh kph kmph kmperh": 1 / 1.852,
    "ms mps mpers": 3600 / 1852,
    "cms": 36 / 1852,
    "mms": 3.6 / 1852,
    "x100": 0.01,
    "mph": 1.609344 / 1.852,
}
_ANGLE = {
    "deg degree degrees true degtrue 度 도": 1.0,
    f"{_TENTHS} degx10 degreesx10 01deg tenthsdeg tenthsofadegree": 0.1,
    "x100": 0.01,
    "rad radians": 180 / math.pi,
}
_COORDINATE = {
    "deg degree degrees dd decimal decimaldegrees wgs84 n e 度 도": 1.0,
    "raw": RAW_DEGREES,
    "milliminutes": 1 / 60_000,
    "e5": 1e-5,
    "e6 microdeg microdegrees": 1e-6,
    "e7": 1e-7,
    "rad radians": 180 / math.pi,
}
_LENGTH = {
    "m meters metres 米": 1.0,
    f"{_TENTHS} dm mx10 metersx10 metresx10": 0.1,
    "cm": 0.01,
    "mm": 0.001,
    "ft feet": 0.3048,
}
_TIMESTAMP = {
    "utc gmt z local iso iso8601 epoch unix s sec seconds ms millis us ns epochs epochms": 1.0
}

UNITS = {
    field: {suffix: scale for suffixes, scale in units.items() for suffix in suffixes.split()}
    for fields, units in [
        ("sog", _SPEED),
        ("cog heading", _ANGLE),
        ("lat lon", _COORDINATE),
        ("length_m width_m draught_m", _LENGTH),
        ("time date", _TIMESTAMP),
    ]
    for field in fields.split()
}
"""Maps each field to its allowed name suffixes, and each suffix to its scale factor."""

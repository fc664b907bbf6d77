"""With `write DIR`, saves SequenceFiles, old dates and every type. With `check DIR`, reads what firesteel saved."""
import json, sys
from pyspark.sql import SparkSession

mode, root = sys.argv[1:]
spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").config("spark.sql.shuffle.partitions", 2).getOrCreate()
sc = spark.sparkContext
jvm = sc._jvm
IO = "org.apache.hadoop.io."
PAIRS = [("é".join(str(i * j) for j in range(i % 40)), i * 7919) for i in range(20_000)]
DAYS = ["0001-01-01", "0100-02-28", "1000-03-01", "1500-01-01", "1582-10-04", "1582-10-15", "1850-06-01", "1899-12-30", "2024-02-29"]
TYPES = """cast(id as tinyint) tiny, cast(id as smallint) small, cast(id as int) n, id, cast(id / 3 as float) f, cast(id / 8 as decimal(9,3)) price,
  cast(id as decimal(30,0)) wide, date_add(date'2024-01-01', cast(id as int)) day, timestamp_micros(1700000000000000 + id * 800) at,
  cast(timestamp_micros(id) as timestamp_ntz) clock, named_struct('days', array(date'2024-01-01'), 'by', map(1, 1.50BD)) nested, cast(null as int) none"""
types = spark.sql(f"select {TYPES} from range(0, 100, 1, 2)")


def save_pairs(name, kind, codec):
    conf = {"mapreduce.output.fileoutputformat.compress" + key: value for key, value in
            {"": "true", ".type": kind, ".codec": f"{IO}compress.{codec}"}.items()} if codec else {}
    sc.parallelize(PAIRS, 1).saveAsNewAPIHadoopFile(
        f"{root}/{name}", "org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat", conf=conf)


def save_writables(name, key, value):
    hadoop = jvm.org.apache.hadoop
    writer = hadoop.io.SequenceFile.createWriter(hadoop.fs.FileSystem.getLocal(sc._jsc.hadoopConfiguration()).getRaw(),
        sc._jsc.hadoopConfiguration(), hadoop.fs.Path(f"{root}/{name}"), key.getClass(), value.getClass())
    writer.append(key, value)
    writer.close()


if mode == "write":
    save_pairs("seq-none", None, None)
    for kind in ["RECORD", "BLOCK"]:
        for codec in ["Default", "Gzip", "Snappy", "Lz4"] + ["BZip2"] * (kind == "BLOCK"):
            save_pairs(f"seq-{kind}-{codec}", kind, f"{codec}Codec")
    io = jvm.org.apache.hadoop.io
    save_writables("one-0", io.VIntWritable(-300), io.VLongWritable(2**62))
    save_writables("one-1", io.LongWritable(-(2**40)), io.BytesWritable(bytearray([0, 255])))
    save_writables("one-2", io.NullWritable.get(), io.FloatWritable(0.25))
    save_writables("one-3", io.BooleanWritable(True), io.DoubleWritable(-0.1))
    save_writables("custom", io.Text("a"), io.MapWritable())
    for name in ["datetimeRebaseModeInWrite", "int96RebaseModeInWrite"]:
        spark.conf.set(f"spark.sql.parquet.{name}", "LEGACY")
    expected = {}
    for i, zone in enumerate(["UTC", "America/Los_Angeles", "Asia/Kolkata", "Europe/Paris", "+03:00"]):
        spark.conf.set("spark.sql.session.timeZone", zone)
        spark.conf.set("spark.sql.parquet.outputTimestampType", ["INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"][i % 3])
        old = spark.sql("select text, date(text) day, timestamp(text || ' 00:30:00.123') at from values " + ",".join(f"('{day}')" for day in DAYS) + " t(text)")
        old.coalesce(1).write.parquet(f"{root}/old-{i}")
        expected[f"old-{i}"] = [list(row) for row in spark.read.parquet(f"{root}/old-{i}").selectExpr("text", "unix_millis(at)").collect()]
    json.dump(expected, open(f"{root}/old.json", "w"))
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    spark.conf.set("spark.sql.parquet.outputTimestampType", "INT96")
    types.write.parquet(f"{root}/types")
    types.write.orc(f"{root}/orc")
else:
    for name in ["none", "deflate"]:
        assert sc.sequenceFile(f"{root}/ours-{name}", minSplits=5).collect() == PAIRS, name
    assert sc.sequenceFile(f"{root}/ours-bytes").collect() == [(2**40, bytearray([0, 255]))]
    found = spark.read.parquet(f"{root}/ours-types")
    assert found.dtypes == types.dtypes, found.dtypes
    assert found.orderBy("id").toJSON().collect() == types.where("n % 2 = 1").orderBy("id").toJSON().collect()
    assert found.selectExpr("sum(unix_micros(at) % 1000000)").first()[0] == 800 * 2500
    assert spark.read.parquet(f"{root}/ours-nan").where("x > 100").count() == 10
    assert spark.read.parquet(f"{root}/ours-days").selectExpr("sum(amount)").first()[0] == 1.5
    print("all equal")
